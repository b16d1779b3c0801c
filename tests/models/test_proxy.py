import gc
import os

import openai
import pytest

from membench.errors import BudgetReached
from tests.models.helpers import MODEL, error, finished, in_turn, refusing_url
from tests.support.model_server import embedding

TOOL_CALL = {"id": "1", "type": "function", "function": {"name": "note", "arguments": '{"a": 1}'}}


def sdk_of(models):
    endpoint = models.proxy()
    return openai.OpenAI(base_url=endpoint.base_url, api_key=endpoint.api_key)


def chat(sdk, **options):
    return sdk.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "Hi"}], **options)


def test_calls_are_retried_and_booked_to_their_client_and_phase(gateway, model_server, usage):
    opened = gateway()
    mem0, reme = opened.client("mem0"), opened.client("reme")
    model_server.fault = in_turn(error(500), error(429))
    assert chat(sdk_of(mem0), response_format={"type": "json_object"}).choices[0].message.content
    mem0.phase = "search"
    chat(sdk_of(mem0))
    chat(sdk_of(reme))
    booked = [(each.system, each.phase) for each in usage]
    assert booked == [("mem0", "ingest"), ("mem0", "search"), ("reme", "ingest")]
    assert set(model_server.calls[2].body) == {"model", "messages", "response_format"}
    assert len({mem0.proxy().api_key, reme.proxy().api_key, model_server.key}) == 3
    assert [model.id for model in sdk_of(mem0).models.list()] == [MODEL]


def test_streams_and_tool_calls_are_replayed(models, model_server, usage):
    model_server.reply = lambda call: {"content": "Noting", "tool_calls": [TOOL_CALL]}
    chunks = list(chat(sdk_of(models), stream=True, stream_options={"include_usage": True}))
    delta = chunks[0].choices[0].delta
    assert (delta.content, delta.tool_calls[0].model_dump()) == ("Noting", TOOL_CALL | {"index": 0})
    assert chunks[1].choices[0].finish_reason == "tool_calls"
    assert chunks[2].usage.prompt_tokens == usage[0].input_tokens == 1


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}])
def test_embeddings_come_as_the_sdk_asks(models, usage, options):
    made = sdk_of(models).embeddings.create(
        model="text-embedding-3-small", input="a b", dimensions=8, **options
    )
    assert made.data[0].embedding == pytest.approx(embedding("a b", 8))
    assert [each.input_tokens for each in usage] == [2]


def test_losses_that_an_sdk_could_swallow_are_counted_and_not_retried_again(models, model_server):
    sdk = sdk_of(models)
    model_server.fault = in_turn(error(400, "Too much.", "context_length_exceeded"))
    with pytest.raises(openai.APIStatusError, match="overflows"):
        chat(sdk)
    with pytest.raises(openai.APIStatusError, match="not /responses"):
        sdk.responses.create(model=MODEL, input="Hi")
    with pytest.raises(openai.APIStatusError, match="not a memory system's model"):
        sdk.chat.completions.create(model="command:anything", messages=[])
    model_server.reply = finished("length", '{"facts": [')
    chat(sdk)
    assert (models.failed_calls, models.truncated_calls, len(model_server.calls)) == (3, 1, 2)


def test_a_budget_bounds_and_halts_an_sdks_calls(gateway, model_server):
    opened = gateway(budget=0.005, prices={MODEL: (0, 1)})
    models = opened.client("mem0")
    chat(sdk_of(models))
    assert model_server.calls[0].body["max_tokens"] == 4096
    assert "4,096 tokens" in opened.adaptations()[0]
    with pytest.raises(openai.APIStatusError, match="budget"):
        chat(sdk_of(models), n=2)
    assert isinstance(models.halted, BudgetReached)
    assert len(model_server.calls) == 1


def test_a_key_ends_with_its_client(gateway):
    models = gateway().client("mem0")
    sdk = sdk_of(models)
    chat(sdk)
    del models
    gc.collect()
    with pytest.raises(openai.AuthenticationError):
        chat(sdk)


def test_a_web_proxy_in_the_environment_is_bypassed(models, monkeypatch):
    with refusing_url() as url:
        monkeypatch.setenv("http_proxy", url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "example.test")
        assert chat(sdk_of(models)).choices
    assert os.environ["NO_PROXY"] == "example.test,127.0.0.1"
