import json
import random

import pyarrow
import pytest
from pyarrow import parquet

from membench.drafting.logs import formats, histories, open_logs
from membench.errors import InputError
from tests.support import logs
from tests.support.logs import CHATS, Chat, on, read, write, zipped

BY_PERSON = {"u1": [CHATS[0].texts, CHATS[2].texts], "u2": [CHATS[1].texts]}
WRITERS = {
    logs.claude: "Claude export",
    logs.message_lists: "OpenAI-style messages",
    logs.request_log: "OpenAI-style messages",
    logs.sharegpt: "ShareGPT",
    logs.langfuse: "Langfuse traces",
    logs.langfuse_observations: "Langfuse traces",
    logs.langsmith: "LangSmith runs",
    logs.otlp: "OpenTelemetry spans",
    logs.numbered_spans: "OpenTelemetry spans",
    logs.table: "table of messages",
    logs.pairs: "table of messages",
}
NESTED = (logs.claude, logs.otlp, logs.numbered_spans)


@pytest.mark.parametrize(
    ("writer", "suffix"),
    [(w, s) for w in WRITERS for s in ("json", "jsonl", "csv") if s != "csv" or w not in NESTED],
)
def test_each_format_gives_each_person_their_threads_once(tmp_path, writer, suffix):
    texts, summary = read(write(tmp_path / f"logs.{suffix}", writer(CHATS)))
    assert texts == BY_PERSON
    assert summary.formats == {WRITERS[writer]: 1}
    assert (summary.people, summary.sessions, summary.messages) == (2, 3, 14)
    assert (summary.first_date, summary.last_date, summary.warnings) == ("2024-03-01", "2024-03-03", [])


@pytest.mark.parametrize("writer", list(WRITERS))
def test_the_order_of_dated_records_does_not_matter(tmp_path, writer):
    records = list(writer(CHATS))
    random.Random(1).shuffle(records)
    assert read(write(tmp_path / "logs.jsonl", records))[0] == BY_PERSON


@pytest.mark.parametrize("writer", [logs.langfuse, logs.langsmith, logs.otlp, logs.request_log])
def test_random_conversations_survive_calls_that_repeat_them(tmp_path, writer):
    dice = random.Random(2)
    chats = [
        Chat(f"p{n}", f"t{n}", on(n), dice.choices(["yes", "no", "ok", "yes ok"], k=2 * dice.randint(1, 8)))
        for n in range(60)
    ]
    assert read(write(tmp_path / "logs.jsonl", writer(chats)))[0] == {c.person: [c.texts] for c in chats}


@pytest.mark.parametrize("window", [1, 3, 5])
def test_calls_that_send_only_the_latest_messages(tmp_path, window):
    chat = Chat("u1", "t1", on(0), ["a", "b", "yes", "Done.", "c", "d", "yes", "Done.", "e", "f"])
    records = [
        record | {"input": json.loads(record["input"])["messages"][-window:]}
        for record in logs.langfuse([chat])
    ]
    assert read(write(tmp_path / "logs.json", records))[0] == {"u1": [chat.texts]}


def test_lists_of_one_thread_that_share_a_greeting_lose_nothing(tmp_path):
    chats = [Chat("u1", "t1", on(day), ["Hi", f"Day {day}?", "Thanks", "Welcome"]) for day in range(2)]
    texts, _ = read(write(tmp_path / "logs.jsonl", logs.message_lists(chats)))
    assert texts == {"u1": [chats[0].texts, chats[1].texts]}


def test_a_request_stands_for_the_model_calls_inside_it(tmp_path):
    call = {"type": "GENERATION", "startTime": "2024-03-01", "input": "Classify: Hello", "output": "greeting"}
    trace = {
        "id": "a",
        "timestamp": "2024-03-01",
        "userId": "u1",
        "tags": [],
        "input": "Hello",
        "output": "Hi",
    }
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({"trace": trace, "observations": [call | {"traceId": "a"}]}))
    texts, summary = read(path)
    assert (texts, summary.left_out) == ({"u1": [["Hello", "Hi"]]}, {"inner steps of a traced request": 1})


def test_a_bulk_export_in_parquet(tmp_path):
    rows = [
        {k: v if isinstance(v, str) else json.dumps(v) for k, v in r.items()} for r in logs.langsmith(CHATS)
    ]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "runs.parquet")
    assert read(tmp_path)[0] == BY_PERSON


@pytest.mark.parametrize("whole_bytes", [0, 10**9])
def test_wrapped_lists_read_the_same_streamed_or_whole(tmp_path, monkeypatch, whole_bytes):
    monkeypatch.setattr(formats, "_DECODED_WHOLE_BYTES", whole_bytes)
    spans = {"resourceSpans": [group for line in logs.otlp(CHATS) for group in line["resourceSpans"]]}
    for wrapped in (spans, {"meta": {"page": 1}, "data": list(logs.langfuse(CHATS))}):
        (tmp_path / "logs.json").write_text(json.dumps(wrapped))
        assert read(tmp_path / "logs.json")[0] == BY_PERSON


def test_a_chatgpt_export_is_one_person_and_only_what_they_saw(tmp_path):
    node = logs.chatgpt_node
    mapping = {
        "a": node(None, "user", ["About me"], metadata={"is_visually_hidden_from_conversation": True}),
        "old": node("a", "user", ["A typo"]),
        "b": node("a", "user", [{"content_type": "image_asset_pointer"}, "What is it?"], "multimodal_text"),
        "c": node("b", "assistant", ["search()"], recipient="web"),
        "d": node("c", "tool", ["results"]),
        "e": node("d", "assistant", ["A heron. \ue200cite\ue202turn0search3\ue201"]),
        "retry": node("d", "assistant", ["A stork."]),
    }
    branched = {"id": "t0", "create_time": on(-1).timestamp(), "mapping": mapping, "current_node": "e"}
    files = {
        "conversations.json": [*logs.chatgpt(CHATS), branched],
        "message_feedback.json": [{"user_id": "x", "content": "{}"}],
        "chat.html": "<html>",
    }
    texts, summary = read(zipped(tmp_path / "export.zip", files))
    assert texts == {"me": [["What is it?", "A heron."], *(chat.texts for chat in CHATS)]}
    assert summary.warnings == []
    assert summary.left_out == {
        "files that hold no messages": 2,
        "messages on abandoned branches": 2,
        "system and tool messages": 2,
        "hidden messages": 1,
        "images, files and other parts without text": 1,
    }


def test_a_claude_export_follows_the_latest_branch(tmp_path):
    (record,) = logs.claude(CHATS[2:])
    retry = {
        "uuid": "r",
        "parent_message_uuid": "m0",
        "sender": "assistant",
        "text": "Late.",
        "created_at": "2025",
    }
    record["chat_messages"].append(retry)
    texts, summary = read(write(tmp_path / "conversations.json", [record]))
    assert texts == {"u1": [[CHATS[2].texts[0], "Late."]]}
    assert summary.left_out["messages on abandoned branches"] == 1


def test_a_slack_export_has_names_and_a_memory_for_each_channel(tmp_path):
    def said(user, text, second, **fields):
        return {"type": "message", "user": user, "text": text, "ts": f"170928360{second}.0001", **fields}

    day = [
        said("U1", "<@U1> has joined", 0, subtype="channel_join"),
        said("U1", "<@U2> see <https://example.com|the plan> &amp; <#C1|ops>", 1),
        said("U3", "Deployed", 2, bot_id="B1"),
        said("U2", "In a thread", 3, thread_ts="1709283603.0001"),
    ]
    users = [
        {"id": f"U{n}", "profile": {"real_name": name}} for n, name in enumerate(["Ops", "Dev", "CI"], 1)
    ]
    path = zipped(tmp_path / "slack.zip", {"users.json": users, "general/2024-03-01.json": day})
    with open_logs(path) as read_logs:
        (case,) = read_logs.people()
        assert "1 channel, 2 sessions and 3 messages" in read_logs.summary.lines()[1]
    assert case.id == "general"
    assert [[(t["speaker"], t["role"], t["text"]) for t in s["turns"]] for s in case.sessions] == [
        [("Ops", "user", "@Dev see the plan (https://example.com) & #ops"), ("CI", "assistant", "Deployed")],
        [("Dev", "user", "In a thread")],
    ]
    assert list(read(path, "user")[0]) == ["Ops", "Dev"]


def test_group_by_takes_any_field_and_names_those_there_are(tmp_path):
    records = [record | {"org": {"plan": "free"}} for record in logs.message_lists(CHATS)]
    path = write(tmp_path / "logs.jsonl", records)
    assert list(read(path, "Thread ID")[0]) == ["t1", "t2", "t3"]
    assert list(read(path, "org.plan")[0]) == ["free"]
    with pytest.raises(InputError, match=r"'tenant' to group by\. Its fields are: user_id, thread_id"):
        read(path, "tenant")


def test_logs_that_name_nobody_say_so(tmp_path):
    texts, summary = read(write(tmp_path / "logs.jsonl", [{"messages": chat.messages()} for chat in CHATS]))
    assert texts == {"unnamed": [chat.texts for chat in CHATS]}
    assert "read as one person's" in summary.warnings[0]


def test_an_assistant_with_a_user_id_is_not_a_person(tmp_path):
    rows = [row | {"Customer ID": row["Customer ID"] or "helper"} for row in logs.table(CHATS)]
    assert read(write(tmp_path / "logs.csv", rows))[0] == BY_PERSON


def test_an_ambiguous_date_follows_the_others_or_is_refused(tmp_path):
    rows = [{"date": "01/02/2024", "text": "a"}, {"date": "25/03/2024", "text": "b"}]
    assert read(write(tmp_path / "logs.csv", rows))[1].first_date == "2024-02-01"
    with pytest.raises(InputError, match=r"line 2: the date '01/02/2024' is ambiguous.* as 2024-03-25\.$"):
        read(write(tmp_path / "logs.csv", rows[:1]))


def test_a_history_too_long_to_hold_is_cut_into_periods(tmp_path, monkeypatch):
    monkeypatch.setattr(histories, "MAX_HISTORY_CHARACTERS", 50)
    texts, summary = read(write(tmp_path / "logs.jsonl", logs.message_lists(CHATS)))
    assert texts == {"u1": [CHATS[0].texts], "u1~2": [CHATS[2].texts], "u2": [CHATS[1].texts]}
    assert "cut into periods" in summary.warnings[0]


@pytest.mark.parametrize("writer", [*WRITERS, logs.chatgpt])
def test_a_field_of_the_wrong_type_never_crashes(tmp_path, writer):
    dice = random.Random(3)

    def damaged(value):
        if dice.random() < 0.04:
            return dice.choice([None, 7, "x", [], {}, [1, [None]], {"a": {}}, True, '{"role": []}'])
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items()}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    for _ in range(20):
        try:
            texts, _ = read(write(tmp_path / "logs.json", map(damaged, writer(CHATS))))
        except InputError as error:
            texts = {"": [[str(error)]]}
        assert all(
            text and isinstance(text, str) for sessions in texts.values() for s in sessions for text in s
        )


def test_a_table_with_a_trace_s_columns_and_untidy_roles(tmp_path):
    head = {"timestamp": "2024-03-01", "session_id": "s"}
    rows = [
        head | {"id": 1, "role": "Customer", "body": "Hi"},
        head | {"id": 2, "role": "Agent.", "body": "Yes?"},
    ]
    with open_logs(write(tmp_path / "logs.csv", rows)) as read_logs:
        assert [turn["role"] for turn in next(read_logs.people()).sessions[0]["turns"]] == [
            "user",
            "assistant",
        ]
