"""Exports of real products, each with its right reading."""

import json
from pathlib import Path

import pytest

from membench.drafting.logs import Layout, open_logs
from membench.errors import InputError
from tests.support.drafts import draft_here
from tests.support.samples import cases_of, opened

BEES = [("user", "I keep bees."), ("assistant", "How many hives?")]
TABS = [("user", "Use tabs in this project."), ("assistant", "I will use tabs.")]
ODD = {
    "text": "msg_txt",
    "date": "sent_ts_utc",
    "role": "party",
    "session": "ticket_no",
    "person": "acct_ref",
}


@pytest.fixture
def cases(shared):
    return shared / "cases"


def histories(path, **layout):
    with open_logs(path, layout=Layout(**layout)) as logs:
        return {case.id: case.sessions for case in logs.people()}, logs.summary


def said(sessions):
    return [(turn["role"], turn["text"]) for session in sessions for turn in session["turns"]]


def dated(sessions):
    return [(s["date"][:10], t["text"]) for s in sessions for t in s["turns"] if t["role"] == "user"]


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("librechat.json", [*BEES, ("user", "Four."), ("assistant", "A good start.")]),
        ("librechat-tree.json", BEES),
        ("open-webui.json", BEES),
        ("value-parts.jsonl", BEES),
        ("claude-code.jsonl", TABS),
        ("codex.jsonl", TABS),
        ("langfuse-tool-json.jsonl", [BEES[0], ("assistant", "Saved.")]),
        ("user-id-two-spellings.csv", [BEES[0], ("user", "I sold a hive.")]),
    ],
)
def test_one_person_and_only_what_was_said(cases, name, right):
    (sessions,) = histories(cases / "logs" / name)[0].values()
    assert said(sessions) == right


def test_a_resumed_thread_is_in_time_order_in_the_draft_too(cases):
    path = cases / "logs/chatgpt-resumed-thread.json"
    right = [
        ("2025-01-05", "I live in Leeds."),
        ("2025-04-02", "I have just moved to Ghent."),
        ("2025-09-20", "I moved to Porto yesterday."),
    ]
    assert dated(histories(path)[0]["me"]) == right
    draft_here(path, plant=3, redact=False)
    (case,) = cases_of(opened("custom", "draft.jsonl"))
    assert case.sessions[0]["date"] <= case.sessions[-1]["date"]
    written = json.loads(Path("draft.jsonl").read_text(encoding="utf-8").splitlines()[-1])["sessions"]
    assert said(case.sessions) == said(written)
    assert "2025-09-20T10:01:00+00:00" in [turn.get("date") for s in case.sessions for turn in s["turns"]]


def test_a_help_desk_s_requesters_are_the_people(cases):
    people, summary = histories(cases / "logs/zendesk.csv")
    assert list(people) == ["501", "502"]
    assert said(people["501"]) == [("user", "My kettle leaks."), ("assistant", "We will replace it.")]
    assert (summary.unread_columns, summary.warnings) == (["author_id"], [])


def test_styled_text_and_each_message_s_date(cases):
    (sessions,) = histories(cases / "logs/telegram.json")[0].values()
    assert dated(sessions) == [
        ("2023-02-01", "I live in Leeds."),
        ("2024-06-01", "I start at Norwick Mills on Monday, call +44 7700 900123"),
        ("2025-09-20", "I moved to Porto yesterday."),
    ]


def test_a_list_that_is_newest_first(cases):
    people, summary = histories(cases / "logs/messenger.json")
    (sessions,) = people.values()
    assert [(s["date"][:10], turn["speaker"], turn["text"]) for s in sessions for turn in s["turns"]] == [
        ("2025-01-05", "Ada", "I live in Leeds."),
        ("2025-01-05", "Ben", "I live in Cork."),
        ("2025-09-20", "Ada", "Now I live in Porto."),
    ]
    assert summary.left_out == {"messages without text": 1}


def test_ids_that_differ_in_case_are_one_person_and_it_is_said(cases):
    people, summary = histories(cases / "logs/user-id-letter-case.csv")
    assert {person: len(said(sessions)) for person, sessions in people.items()} == {"ANA": 4, "ben": 2}
    assert "ANA and ana" in summary.warnings[0]


@pytest.mark.parametrize(
    ("name", "layout", "cause"),
    [
        ("whatsapp.txt", {}, "WhatsApp chat.*Save it as CSV"),
        ("support-inbound.csv", {}, "--column role=inbound.*not read: tweet_id, author_id, inbound"),
        ("user-id-rounded.csv", {}, "spreadsheet has rounded.*may have merged"),
        ("odd-columns.csv", {}, "acct_ref, ticket_no, sent_ts_utc, party, plan, msg_txt.*--column text="),
        ("odd-columns.csv", {"columns": {"text": "msg_txt"}}, "--column role=party"),
        ("odd-columns.csv", {"columns": ODD}, "cust, helpdesk.*--role helpdesk=assistant"),
        ("odd-columns.csv", {"columns": ODD | {"date": "sent"}}, "no column 'sent'. They have: acct_ref"),
        ("odd-columns.csv", {"columns": ODD, "roles": {"help": "assistant"}}, "role or speaker 'help'"),
        ("zendesk.csv", {"segments": ("plan",)}, "'plan' to break results down by.*ticket_id"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_with_a_way_forward(cases, name, layout, cause):
    with pytest.raises(InputError, match=cause):
        histories(cases / "logs" / name, **layout)


def test_named_columns_roles_and_segments(cases):
    path = cases / "logs/odd-columns.csv"
    layout = {"columns": ODD, "roles": {"cust": "user", "helpdesk": "assistant"}, "segments": ("plan",)}
    people, summary = histories(path, **layout)
    assert [role for role, _ in said(people["A17"])] == ["user", "assistant", "user"]
    assert [s["date"][:10] for own in people.values() for s in own] == [
        "2025-03-04",
        "2025-04-11",
        "2025-03-06",
    ]
    assert (summary.unread_columns, summary.warnings) == ([], [])
    draft_here(path, plant=1, layout=Layout(**layout))
    asked = [case.questions[0].segments for case in cases_of(opened("custom", "draft.jsonl"))]
    assert asked == [{"plan": "team"}, {"plan": "free"}]


def test_unread_columns_are_always_listed(cases):
    _, summary = histories(cases / "logs/odd-columns.csv", columns={"text": "msg_txt", "role": ""})
    assert "Columns not read: acct_ref, ticket_no, sent_ts_utc, party, plan." in summary.lines()


def test_zone_names_order_the_messages(cases):
    (case,) = cases_of(opened("custom", str(cases / "scoring/zones.csv")))
    (session,) = case.sessions
    assert (session["date"], [turn["id"] for turn in session["turns"]]) == (
        "2025-06-02T09:00:00-04:00",
        ["m1", "m2"],
    )
