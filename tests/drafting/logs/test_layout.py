"""Columns, roles, dates and ids, in logs and in custom data alike."""

import json
from pathlib import Path

import pytest

from membench.benchmarks.reading.dates import to_iso
from membench.benchmarks.reading.ids import spellings_of_people
from membench.drafting.logs import Layout, open_logs
from membench.drafting.logs.formats import slack
from membench.errors import InputError
from tests.support.cli import membench_here
from tests.support.logs import read, write
from tests.support.samples import cases_of, opened

ASKED = {"question": "Where?", "answer": "Porto"}


def both_readings(rows):
    with open_logs(write(Path("logs.jsonl"), rows)) as logs:
        (history,) = logs.people()
    (case,) = cases_of(opened("custom", str(write(Path("data.jsonl"), [*rows, ASKED]))))
    return [
        [(t.get("date") or s["date"], t["role"], t["text"]) for s in each.sessions for t in s["turns"]]
        for each in (history, case)
    ]


def test_logs_and_custom_data_agree_on_roles():
    rows = [{"role": role, "text": role} for role in ("support", "client", "tool_result")]
    assert both_readings(rows) == [[(None, "assistant", "support"), (None, "user", "client")]] * 2


def test_logs_and_custom_data_keep_each_message_s_date():
    said = [
        ("a", "2025-01-05T10:00:00", "Leeds"),
        ("a", "2025-01-05T10:07:00", "Near the park"),
        ("b", "2025-04-02T10:00:00", "Ghent"),
        ("a", "2025-09-20T10:00:00", "Porto"),
    ]
    rows = [{"session_id": thread, "date": date, "text": text} for thread, date, text in said]
    assert both_readings(rows) == [[(date, "user", text) for _, date, text in said]] * 2


def test_evidence_that_names_a_resumed_session_covers_all_of_it():
    rows = [{"session_id": "a", "date": f"2025-0{month}-05", "text": "Hello"} for month in (1, 2)]
    (case,) = cases_of(opened("custom", str(write(Path("data.jsonl"), [*rows, ASKED | {"evidence": "a"}]))))
    assert case.questions[0].evidence_sessions == ("a", "a~2")
    assert list(case.session_of_turn) == ["a:1", "a:2"]


def test_a_thread_is_cut_where_another_came_between():
    said = [("a", 9, "Leeds"), ("b", 12, "Ghent"), ("a", 15, "Porto"), ("a", 18, "Still Porto")]
    rows = [
        {"thread_id": thread, "date": f"2025-01-05 {hour}:00", "text": text} for thread, hour, text in said
    ]
    assert read(write(Path("logs.csv"), rows))[0] == {
        "unnamed": [["Leeds"], ["Ghent"], ["Porto", "Still Porto"]]
    }


def test_a_named_column_displaces_the_usual_one_and_a_data_row_is_no_header():
    rows = [{"no": 1, "who": "customer", "body": "Subject", "words": "Hi"}]
    texts, summary = read(write(Path("logs.csv"), rows), layout=Layout({"text": "words", "role": "who"}))
    assert (texts, summary.unread_columns) == ({"unnamed": [["Hi"]]}, ["no", "body"])
    with pytest.raises(InputError, match="Its fields are: no, who, words"):
        read(write(Path("logs.csv"), [{"no": 1, "who": "customer", "words": "Hi"}]))


def test_near_miss_ids():
    merged, warnings = spellings_of_people(["Ana", "ANA", "501", "501.0", "aZ3k", "Az3K"])
    assert merged == {"ANA": "Ana", "501.0": "501"}
    assert "kept apart" in warnings[1]
    with pytest.raises(InputError, match="rounded"):
        spellings_of_people(["123456789012345000", "223456789012345000"])


def test_a_zone_that_has_several_meanings_is_refused():
    assert to_iso("2025-06-02 09:00 CEST") == "2025-06-02T09:00:00+02:00"
    with pytest.raises(InputError, match=r"time zone 'IST'.*offset"):
        to_iso("2025-06-02 09:00 IST")


@pytest.mark.parametrize(
    "records",
    [
        [
            {"traceId": "t", "type": "SPAN", "startTime": "2025-03-01", "parentObservationId": "elsewhere"}
            | {"isRootObservation": True, "input": "Hello", "output": "Hi"},
            {"traceId": "t", "type": "GENERATION", "startTime": "2025-03-01", "input": "Sort", "output": "x"},
        ],
        [
            {"trace_id": "t", "run_type": "CHAIN", "parent_run_ids": ["r"], "inputs": "Sort", "outputs": "x"},
            {"trace_id": "t", "run_type": "CHAIN", "is_root": True, "inputs": "Hello", "outputs": "Hi"},
        ],
        [{"run_type": "LLM", "inputs": "Hello", "outputs": "Hi"}],
        [
            {
                "uuid": "c",
                "chat_messages": [
                    {"sender": "human", "content": [{"type": "voice_note", "text": "Hello"}]},
                    {"sender": "assistant", "text": "Hi"},
                ],
            }
        ],
    ],
)
def test_current_shapes_of_exports(records):
    assert list(read(write(Path("logs.json"), records))[0].values()) == [[["Hello", "Hi"]]]


def test_slack_s_users_are_read_once(monkeypatch):
    write(Path("slack/users.json"), [{"id": "U1", "name": "ops"}])
    for channel in "abc":
        write(
            Path(f"slack/{channel}/day.json"),
            [{"type": "message", "user": "U1", "text": "Hi", "ts": "1709283600"}],
        )
    reads, read_records = [], slack.read_records
    monkeypatch.setattr(slack, "read_records", lambda path: reads.append(path.name) or read_records(path))
    assert (read(Path("slack"))[1].people, reads) == (3, ["users.json"])


@pytest.mark.slow
def test_the_flags_of_draft():
    rows = [{"who": who, "plan": "team", "words": "Hola"} for who in ("cust", "desk")]
    flags = ["draft", "--logs", str(write(Path("logs.csv"), rows)), "--output", "q.jsonl", "--plant", "1"]
    flags += ["--column", "text=words", "--column", "role=who", "--segment", "plan"]
    assert "--role desk=assistant" in membench_here(*flags, expect=2).stderr
    assert "People by plan: team (1)." in membench_here(*flags, "--role", "desk=assistant").stdout
    history = json.loads(Path("q.jsonl").read_text(encoding="utf-8").splitlines()[-1])
    assert history["segments"] == {"plan": "team"}
