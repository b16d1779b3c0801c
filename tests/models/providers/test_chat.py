import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.errors import CallFailed
from membench.models.interface import Unreadable
from membench.models.providers import replies
from membench.models.retries.faults import BadReply
from membench.records import Usage
from tests.models.helpers import MODEL, ask, error, finished, in_turn
from tests.support.model_server import ModelServer, Raw, completion


def test_a_call_is_sent_plainly_priced_and_booked_once(models, model_server, usage):
    model_server.reply = lambda call: "It is 4"
    reply = ask(models, "two plus two", parse=lambda text: int(text[-1]))
    messages = [{"role": "user", "content": "two plus two"}]
    assert [call.body for call in model_server.calls] == [
        {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 50}
    ]
    cost = pytest.approx((3 * 0.15 + 3 * 0.6) / 1e6)
    assert (reply.value, reply.raw, reply.cost_usd, reply.cached) == (4, "It is 4", cost, False)
    assert usage == [Usage("bm25", "answer", MODEL, 1, 0, 3, 3, cost, list_tokens=6, served_model=MODEL)]


def test_a_judge_may_have_a_keyless_server_of_its_own(gateway, model_server):
    with ModelServer(reply=lambda call: "YES") as local:
        local.key = None
        reply = ask(gateway(JUDGE_BASE_URL=local.url).client("s"), model="qwen3:8b", role="judge")
    assert (reply.value, reply.cost_usd, model_server.calls) == ("YES", None, [])


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("<think>NO?</think>\nYES", "YES"),
        ("<THINKING>a</THINKING>one <think>b</think>two", "one two"),
        ("NO, or rather...</think>YES", "YES"),
        ("YES <think>though NO", "YES"),
        ('<think>It says "a </think> YES <think>".</think>NO', "NO"),
        ("It says 'a </think> b' and `<think>`. NO", "It says 'a </think> b' and `<think>`. NO"),
        ({"content": "YES", "reasoning_content": "NO"}, "YES"),
        ({"content": None, "reasoning_content": "YES"}, ""),
        ({"content": [{"type": "thinking", "text": "NO"}, {"type": "text", "text": "YES"}]}, "YES"),
        ({"content": "half \ud83d"}, "half ?"),
    ],
)
def test_only_the_text_outside_the_thinking_is_parsed(models, model_server, message, text):
    message = {"content": message} if isinstance(message, str) else message
    model_server.reply = lambda call: Raw(body={"choices": [{"message": message}]})
    assert ask(models, "odd \ud83d prompt").value == text


def test_an_unreadable_reply_is_paid_for_and_kept(models, model_server, usage):
    model_server.reply = lambda call: "<think>hm</think>maybe"
    with pytest.raises(Unreadable) as caught:
        ask(models, parse=int)
    assert caught.value.reply.raw == "<think>hm</think>maybe"
    assert [each.calls for each in usage] == [1]


@pytest.mark.parametrize(
    "reply", [finished("stop", {"content": None, "refusal": "I cannot."}), finished("content_filter", "Par")]
)
def test_a_refusal_is_a_paid_failure_and_not_an_answer(models, model_server, usage, reply):
    model_server.reply = reply
    with pytest.raises(CallFailed, match="refused"):
        ask(models)
    assert (len(usage), len(model_server.calls), models.failed_calls) == (1, 1, 1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(400, "Too much.", "context_length_exceeded"), "overflows the context window"),
        (error(500, "the request exceeds the available context size"), "overflows the context window"),
        (error(429, "Request too large for gpt-4o-mini"), "larger than your rate limit"),
        (error(200, "prompt is too long: 250000 tokens"), "overflows the context window"),
        (error(400, "Blocked.", "content_filter"), "content filter"),
        (error(403, "This model requires moderation. Your input was flagged"), "content filter"),
        (error(400, "max_tokens is too large: 50"), "max_tokens is too large"),
    ],
)
def test_a_request_at_fault_fails_alone_and_is_not_retried(models, model_server, fault, cause):
    model_server.fault = in_turn(fault)
    with pytest.raises(CallFailed, match=cause):
        ask(models)
    assert len(model_server.calls) == 1
    assert ask(models).value == "Not mentioned."


@pytest.mark.parametrize(
    "fault",
    [
        Raw(body=b"<html>Bad gateway</html>"),
        Raw(body=b""),
        Raw(body=b"null"),
        Raw(body={"choices": []}),
        Raw(body={"choices": [{"message": None}]}),
        Raw(body={"choices": [{"message": {"content": "Par"}, "finish_reason": "error"}]}),
        error(200, "Provider overloaded", 503),
        error(200, "Slow down", 429),
        error(408),
        error(529),
    ],
)
def test_a_broken_reply_is_retried(models, model_server, fault):
    model_server.fault = in_turn(fault)
    assert (ask(models).value, len(model_server.calls)) == ("Not mentioned.", 2)


@pytest.mark.parametrize(
    ("counted", "booked"),
    [
        (None, (10, 2, True)),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, (10, 2, True)),
        ({"prompt_tokens": 7}, (7, 2, True)),
        ({"prompt_tokens": 7, "completion_tokens": 1, "total_tokens": 107}, (7, 100, False)),
    ],
)
def test_tokens_that_the_server_leaves_out_are_still_booked(models, model_server, usage, counted, booked):
    model_server.reply = lambda call: Raw(body=completion(call, "12345678") | {"usage": counted})
    ask(models, "x" * 40)
    assert [(each.input_tokens, each.output_tokens, each.estimated) for each in usage] == [booked]


def test_a_truncated_answer_is_flagged_and_not_paid_for_twice(models, model_server):
    model_server.reply = finished("length", "It began")
    assert ask(models).truncated
    assert (len(model_server.calls), models.truncated_calls) == (1, 1)


@pytest.mark.parametrize("cut", ["", "<think>Let me see", "<think>So.</think>The ans"])
def test_a_thinking_model_is_given_room_from_then_on(gateway, model_server, usage, cut):
    model_server.reply = lambda call: "YES" if call.body["max_tokens"] > 50 else finished("length", cut)(call)
    opened = gateway()
    models = opened.client("s")
    reply = ask(models)
    assert (reply.value, reply.truncated) == ("YES", False)
    assert reply.cost_usd == pytest.approx(sum(each.cost_usd for each in usage))
    ask(models)
    assert [call.body["max_tokens"] for call in model_server.calls] == [50, 8242, 8242]
    assert "8,192 more" in opened.adaptations()[0]


def test_endless_thinking_is_unreadable_and_never_an_empty_answer(models, model_server):
    model_server.reply = finished("length", "<think>and on")
    with pytest.raises(Unreadable, match="token limit"):
        ask(models)
    assert len(model_server.calls) == 2


def test_rejected_parameters_are_adapted_once_for_that_model(gateway, model_server, usage):
    def fussy(call):
        if call.model == "gpt-5" and "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if call.model == "gpt-5" and "temperature" in call.body:
            return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        return None

    model_server.fault = fussy
    opened = gateway()
    for model in ("gpt-5", "gpt-5", MODEL):
        ask(opened.client("s"), model=model)
    sent = [set(call.body) - {"model", "messages"} for call in model_server.calls]
    assert sent[2:] == [{"max_completion_tokens"}, {"max_completion_tokens"}, {"temperature", "max_tokens"}]
    assert len(usage) == 3
    assert [line.split()[:2] for line in opened.adaptations()] == [["gpt-5", "rejects"]] * 2


def test_an_error_that_merely_mentions_temperature_teaches_nothing(gateway, model_server):
    model_server.fault = lambda call: error(400, f"Bad prompt: {call.prompt}")
    opened = gateway()
    with pytest.raises(CallFailed):
        ask(opened.client("s"), "What temperature was it?")
    assert opened.adaptations() == []


def test_embeddings_are_batched_and_keep_their_order(models, model_server, usage):
    def reversed_rows(call):
        rows = [{"index": i, "embedding": [len(text)]} for i, text in enumerate(call.body["input"])]
        return Raw(body={"data": rows[::-1]})

    model_server.fault = reversed_rows
    vectors = models.embed("text-embedding-3-small", ["x" * size for size in range(100)])
    assert vectors == [[1], *([size] for size in range(1, 100))]
    assert [len(call.body["input"]) for call in model_server.calls] == [96, 4]
    assert all(each.cost_usd > 0 and each.estimated for each in usage)
    assert models.embed("text-embedding-3-small", []) == []


def test_too_few_embeddings_are_retried(models, model_server):
    model_server.fault = in_turn(Raw(body={"data": [{"embedding": [1.0]}]}))
    assert len(models.embed("text-embedding-3-small", ["a", "b"])) == 2


_NAMES = "choices message content usage prompt_tokens total_tokens error code text type data embedding index"
_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_NAMES.split()), inner),
    max_leaves=8,
)


@given(_JSON, _JSON, _JSON)
def test_any_json_is_read_or_is_a_bad_reply(choice, content, counted):
    body = {"choices": [{"message": {"content": content}} if content else choice], "usage": counted}
    assert all(count is None or count >= 0 for count in replies.read_usage(body))
    assert replies.estimate_output(body) >= 0
    try:
        assert isinstance(replies.read_completion(body).text, str)
        assert len(replies.read_vectors({"data": [choice]}, 1)) == 1
    except BadReply as bad:
        assert bad.status_code == 500


@given(st.text(), st.text(st.characters(exclude_characters="<\"'`”’")), st.sampled_from(["<think>", ""]))
def test_thinking_never_reaches_the_answer(thinking, answer, opening):
    assert replies.strip_thinking(f"{opening}{thinking}</think>{answer}") == answer.strip()
