"""An SDK's own calls are paid for once, and only usable replies are kept."""

import pytest

from membench.models.cache.storage import SqliteCache
from tests.models.helpers import MODEL, finished
from tests.models.test_proxy import TOOL_CALL, chat, sdk_of

JSON_MODE = {"response_format": {"type": "json_object"}}
TOOLS = {"tools": [{"type": "function", "function": {"name": "note"}}]}


@pytest.fixture
def client(gateway, tmp_path):
    cache = SqliteCache(tmp_path / "cache.db")
    held = []

    def new(scope="mem0/case", *, cached=True, **spec):
        held.append(gateway(replies=cache, **spec).client("mem0", cached=cached, sdk_scope=scope))
        return held[-1]

    yield new
    cache.close()


def embed(models):
    made = sdk_of(models).embeddings.create(
        model="text-embedding-3-small", input=["a b c"], encoding_format="float"
    )
    return made.data, made.usage


def tool_call(**function):
    return {"content": None, "tool_calls": [TOOL_CALL | {"function": TOOL_CALL["function"] | function}]}


def test_a_rerun_gets_the_same_replies_for_nothing_and_keeps_its_list_cost(client, model_server, usage):
    model_server.reply = lambda call: tool_call()
    first, again = client(), client()
    assert (chat(sdk_of(first), **TOOLS), embed(first)) == (chat(sdk_of(again), **TOOLS), embed(again))
    assert (len(model_server.calls), first.cache_hits, again.cache_hits) == (2, 0, 2)
    assert [each.saved_usd for each in usage[2:]] == [each.cost_usd for each in usage[:2]]
    assert [(each.calls, each.cached_calls) for each in usage[2:]] == [(0, 1)] * 2


def test_a_request_that_is_sent_again_gets_a_new_reply_and_a_rerun_gets_both(client, model_server):
    model_server.reply = lambda call: f"Reply {len(model_server.calls)}"
    for sdk in map(sdk_of, (client(), client())):
        assert [chat(sdk).choices[0].message.content for _ in range(2)] == ["Reply 1", "Reply 2"]


@pytest.mark.parametrize(
    "other", [{"scope": "mem0/other"}, {"scope": ""}, {"cached": False}, {"cache": False}]
)
def test_nothing_is_reused_in_another_scope_or_with_the_cache_off(client, model_server, other):
    for models in (client(), client(**other)):
        chat(sdk_of(models))
        embed(models)
    assert len(model_server.calls) == 4


def test_other_parameters_and_a_search_are_paid_for(client, model_server):
    for temperature in (0, 1):
        models = client()
        models.phase = "search"
        chat(sdk_of(models), temperature=temperature)
        embed(models)
    assert len(model_server.calls) == 4


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (finished("length", "Half a"), {}),
        (finished("content_filter", "No"), {}),
        (lambda call: {"content": None, "refusal": "No."}, {}),
        (lambda call: "", {}),
        (lambda call: "The key is sk-test-0123456789abcdef", {}),
        (lambda call: '{"memory": [', JSON_MODE),
        (lambda call: "[]", JSON_MODE),
        (lambda call: tool_call(arguments='{"a'), TOOLS),
        (lambda call: tool_call(name="invented"), TOOLS),
    ],
)
def test_an_unusable_reply_is_not_kept(client, model_server, reply, options):
    model_server.reply = reply
    for _ in range(2):
        chat(sdk_of(client()), **options)
    assert len(model_server.calls) == 2


def test_only_the_replies_that_the_sdk_could_not_read_are_dropped(client, model_server):
    for models in (client(), client()):
        for readable in (True, False):
            models.forward_chat({"model": MODEL, "messages": [{"role": "user", "content": str(readable)}]})
            models.review_replies(readable)
    assert [call.prompt for call in model_server.calls] == ["True", "False", "False"]
