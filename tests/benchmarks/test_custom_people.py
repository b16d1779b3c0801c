from pathlib import Path

import pytest

from membench.benchmarks.protocol import SPLIT_HISTORIES
from membench.errors import InputError
from tests.support.engine import card_of, run_here
from tests.support.samples import cases_of, opened, turns_of, write_json


def thread(person, name, day, text, **fields):
    head = {"user_id": person, "thread_id": name, "date": f"2024-03-0{day}"}
    return head | {"messages": [{"id": "m1", "role": "user", "content": text}], **fields}


ASKED = {"question": "Which dog?", "answer": "Pixel"}
THREADS = [
    thread("u1", "t1", 1, "Meet Pixel."),
    thread("u2", "t2", 2, "I keep bees."),
    thread("u1", "t3", 3, "Pixel is ill.", questions=[ASKED | {"evidence": ["m1"]}]),
]


def test_by_default_threads_stay_apart_with_a_note():
    dataset = opened("custom", write_json("data.jsonl", THREADS))
    assert [(case.id, len(case.sessions)) for case in cases_of(dataset)] == [("t3", 1)]
    assert dataset.identity.options == {"date_order": "auto"}
    (note,) = (note for note in dataset.identity.notes if note.startswith(SPLIT_HISTORIES))
    assert "group_by=user_id" in note
    assert note in card_of(run_here("bm25", benchmark="custom", data="data.jsonl")).warnings


def test_no_note_if_everyone_has_one_conversation():
    assert SPLIT_HISTORIES not in str(opened("custom", write_json("data.jsonl", THREADS[1:])).identity.notes)


def test_group_by_makes_threads_sessions_and_evidence_follows():
    of_person = ASKED | {"user_id": "u1", "evidence": ["t1:m1"]}
    of_thread = ASKED | {"thread_id": "t1", "evidence": "m1"}
    dataset = opened("custom", write_json("data.jsonl", [*THREADS, of_person, of_thread]), group_by="User ID")
    (case,) = cases_of(dataset)
    assert (case.id, [session["id"] for session in case.sessions]) == ("u1", ["t1", "t3"])
    evidence = [turns_of(case)[question.evidence[0]]["text"] for question in case.questions]
    assert evidence == ["Pixel is ill.", "Meet Pixel.", "Meet Pixel."]
    assert SPLIT_HISTORIES not in str(dataset.identity.notes)


def test_a_file_may_name_its_person_once_beside_the_conversations():
    Path("people").mkdir()
    for person in ("u1", "u2"):
        threads = [thread(None, f"{person}-{day}", day, "Hello.", questions=[ASKED]) for day in (1, 2)]
        write_json(f"people/{person}.json", {"conversations": threads, "user_id": person})
    cases = cases_of(opened("custom", "people", group_by="user_id"))
    assert [(case.id, len(case.sessions)) for case in cases] == [("u1", 2), ("u2", 2)]


def test_rows_that_name_only_a_person():
    rows = [{"user_id": person, "text": f"I am {person}"} for person in ("u1", "u2", "u1")]
    dataset = opened(
        "custom", write_json("data.jsonl", [*rows, ASKED | {"user_id": "u1"}]), group_by="user_id"
    )
    (case,) = cases_of(dataset)
    assert [turn["text"] for turn in turns_of(case).values()] == ["I am u1", "I am u1"]


def test_an_unknown_field_is_refused():
    with pytest.raises(InputError, match="has the field 'tenant'"):
        opened("custom", write_json("data.jsonl", THREADS), group_by="tenant")
