"""Where real services depart from OpenAI's plain protocol."""

import json

import pytest

from membench.errors import CallFailed, InputError, KeyRejected, Outage
from membench.models.spending.prices import Prices
from tests.models.helpers import MODEL, ask, error, in_turn, sdk_chat
from tests.support import providers
from tests.support.engine import card_of, run_here
from tests.support.model_server import Raw, completion


def test_an_error_for_a_reached_limit_is_billed_and_retried_with_room(gateway, model_server, usage):
    model_server.fault = providers.reasoning(needs=500)
    opened = gateway()
    assert ask(opened.client("s")).value
    assert [call.body["max_tokens"] for call in model_server.chats] == [50, 8242]
    assert (usage[0].output_tokens, usage[0].estimated) == (50, True)
    assert "8,192 more" in opened.adaptations()[0]


def test_a_rejected_json_mode_is_left_out_and_the_sdk_still_gets_bare_json(gateway, model_server):
    model_server.fault, model_server.reply = providers.anthropic, lambda call: '```json\n{"a": 1}\n```'
    opened = gateway()
    models = opened.client("s")
    for _ in range(2):
        assert json.loads(sdk_chat(models, response_format={"type": "json_object"})) == {"a": 1}
    sdk_chat(models, response_format={"type": "json_schema", "json_schema": {"name": "a"}})
    assert ["response_format" in call.body for call in model_server.chats] == [True, False, False, True]
    assert "rejects JSON mode" in opened.adaptations()[0]


def test_a_spend_cap_at_the_provider_halts(models, model_server):
    model_server.fault = lambda call: error(400, "You have reached your specified API usage limits.")
    with pytest.raises(KeyRejected, match="quota"):
        ask(models)


@pytest.mark.parametrize("wording", providers.VLLM_WORDINGS)
def test_a_reply_limit_that_does_not_fit_is_lowered_but_a_long_prompt_fails(gateway, model_server, wording):
    model_server.fault = providers.vllm(4096, wording)
    opened = gateway()
    assert sdk_chat(opened.client("s"), "one " * 1000, max_tokens=16384)
    assert 2048 <= model_server.chats[-1].body["max_tokens"] <= 3096
    assert "smaller one" in opened.adaptations()[0]
    with pytest.raises(CallFailed, match="prompt overflows"):
        ask(opened.client("s"), "one " * 5000, max_tokens=1024)


def test_a_query_in_the_base_url_stays_after_the_path(gateway, model_server):
    model_server.fault = providers.azure
    url = model_server.url.replace("/v1", "/openai/deployments/mine?api-version=2024-10-21")
    opened = gateway(OPENAI_BASE_URL=url)
    opened.check(MODEL)
    assert ask(opened.client("s")).value


def test_a_rate_limit_that_mentions_the_context_is_retried(models, model_server):
    model_server.fault = in_turn(error(429, "Rate limit exceeded for long context requests"))
    assert ask(models).value


@pytest.mark.parametrize("status", [429, 413])
def test_a_request_above_the_rate_limit_fails_at_once_under_its_own_name(models, model_server, status):
    said = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."
    model_server.fault = lambda call: error(status, said)
    with pytest.raises(CallFailed, match="larger than your rate limit"):
        ask(models)
    assert len(model_server.calls) == 1


def test_a_delay_in_the_body_is_kept(models, model_server):
    model_server.fault = in_turn(providers.gemini_limit("Minute", "0.2s"), None)
    assert ask(models).value
    assert models.waited_s >= 0.2
    model_server.fault = in_turn(providers.gemini_limit("Minute", "600s"))
    with pytest.raises(Outage, match=r"10 minutes \(HTTP 429: You exceeded"):
        ask(models)


def test_a_daily_quota_halts_its_model_alone(models, model_server):
    model_server.fault = in_turn(providers.gemini_limit("Day", "30s"))
    with pytest.raises(KeyRejected, match="daily quota"):
        ask(models)
    assert ask(models, model="gpt-4o").value


def test_a_401_from_the_model_list_blocks_only_a_key_that_chat_rejects_too(gateway, model_server, usage):
    model_server.listing, model_server.fault = error(401, "Invalid bearer token"), providers.anthropic
    gateway().check(MODEL)
    assert ([call.model for call in model_server.calls], usage) == ([None], [])
    with pytest.raises(InputError, match="rejected the key"):
        gateway(OPENAI_API_KEY="sk-wrong-123456").check(MODEL)


@pytest.mark.parametrize(
    "counted",
    [
        {"prompt_tokens": 9800, "prompt_tokens_details": {"cached_tokens": 7600}},
        {"prompt_tokens": 2200, "cache_read_input_tokens": 7600},
    ],
)
def test_cached_tokens_are_discounted_from_spending_but_not_from_the_list_cost(
    models, model_server, usage, counted
):
    model_server.reply = lambda call: Raw(
        body=completion(call, "x") | {"usage": counted | {"completion_tokens": 0}}
    )
    assert ask(models).cost_usd == pytest.approx((2200 * 0.15 + 7600 * 0.075) / 1e6)
    assert usage[0].saved_usd == pytest.approx(7600 * 0.075 / 1e6)
    assert usage[0].discounted_tokens == 7600


def test_a_thought_block_is_no_part_of_the_answer(models, model_server):
    model_server.reply = lambda call: "<thought>Perhaps Rome.</thought>Paris"
    assert ask(models).value == "Paris"


@pytest.mark.parametrize("message", ["Half a rep", None])
def test_a_filter_that_gives_its_reason_is_a_refusal(models, model_server, message):
    choice = {"finish_reason": "content_filter: RECITATION", "message": message and {"content": message}}
    model_server.reply = lambda call: Raw(body={"choices": [choice]})
    with pytest.raises(CallFailed, match="content filter"):
        ask(models)
    assert len(model_server.calls) == 1


def test_reasoning_is_switched_off_only_for_the_tool_calls_that_need_it(gateway, model_server):
    said = "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions."
    model_server.fault = lambda call: (
        error(400, said) if "tools" in call.body and call.body.get("reasoning_effort") != "none" else None
    )
    opened = gateway()
    models = opened.client("s")
    assert sdk_chat(models, tools=[{"type": "function", "function": {"name": "save"}}])
    ask(models)
    assert [call.body.get("reasoning_effort") for call in model_server.chats] == [None, "none", None]
    assert "reasoning_effort=none" in opened.adaptations()[0]


def test_a_schema_is_made_strict_for_a_server_that_takes_no_other(gateway, model_server):
    model_server.fault = in_turn(error(400, "response_format.json_schema.strict: Field required"))
    opened, inner = gateway(), {"type": "object", "properties": {"type": {"type": "string"}}}
    lax = {"name": "a", "schema": {"type": "object", "$defs": {"Edge": inner}}}
    assert sdk_chat(opened.client("s"), response_format={"type": "json_schema", "json_schema": lax})
    closed = {"additionalProperties": False}
    assert model_server.chats[-1].body["response_format"]["json_schema"] == {
        "name": "a",
        "strict": True,
        "schema": {"type": "object", "$defs": {"Edge": inner | closed}} | closed,
    }
    assert "strict" in opened.adaptations()[0]


def test_credit_that_is_held_by_calls_in_flight_is_waited_for(models, model_server):
    held = {"error": {"message": "No credit.", "metadata": {"reason": "in_flight_budget_exhausted"}}}
    model_server.fault = in_turn(Raw(402, held, {"Retry-After": "0.05"}), None, error(402, "No credit."))
    assert ask(models).value
    assert models.waited_s >= 0.05
    with pytest.raises(KeyRejected, match="quota"):
        ask(models)


def test_ollamas_overflow_is_named(models, model_server):
    model_server.fault = lambda call: error(400, "the prompt is longer than the context length")
    with pytest.raises(CallFailed, match="prompt overflows"):
        ask(models)


def test_a_systems_limit_is_sent_under_the_name_that_each_server_heeds(models, model_server):
    model_server.fault = in_turn(None, error(400, "Unsupported parameter: 'max_tokens'"))
    for _ in range(2):
        sdk_chat(models, max_completion_tokens=99)
    limits = [{name: n for name, n in call.body.items() if "tokens" in name} for call in model_server.chats]
    assert limits == [{"max_tokens": 99}, {"max_tokens": 99}, {"max_completion_tokens": 99}]


def test_a_text_too_long_for_llama_cpp_is_no_outage(models, model_server):
    said = "input (992 tokens) is too large to process. increase the physical batch size"
    model_server.fault = lambda call: error(500, said)
    with pytest.raises(CallFailed, match=r"overflows.*physical batch size"):
        models.embed("nomic-embed-text", ["Hello"])
    assert len(model_server.calls) == 1


def test_a_hosted_price_for_a_model_on_loopback_is_disclosed(model_server):
    model = "Qwen/Qwen3-8B"
    (note,) = card_of(run_here(limit=1, answer_model=model)).disclosure.notes
    assert f"${Prices().cost(model, 1_000_000, 0):g} in" in note
    assert f"--price {model}=0,0" in note
    assert not run_here(limit=1, answer_model=model, prices={model: (0, 0)}).plan.warnings
    assert not run_here(limit=1, answer_model=MODEL).plan.warnings
