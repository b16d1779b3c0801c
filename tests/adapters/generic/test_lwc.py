"""The lwc preset, against its stand-in and, if MEMBENCH_TEST_LWC names one, a real binary."""

import json
import os
from pathlib import Path

import pytest

from membench import Query
from tests.support import tools
from tests.support.adapters import Record, opened, session
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, resume_here, run_here

BINARY = os.environ.get("MEMBENCH_TEST_LWC")
REAL = pytest.param(
    "real", marks=pytest.mark.skipif(not BINARY, reason="Set MEMBENCH_TEST_LWC to lwc's path.")
)
only_real = pytest.mark.parametrize("lwc", [REAL], indirect=True)


@pytest.fixture(params=["stand-in", REAL])
def lwc(request, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    if request.param == "real":
        return f'lwc:binary="{BINARY}"'
    tools.install("lwc", tmp_path / "bin", monkeypatch)
    return "lwc"


def lwc_of(run):
    card = card_of(run)
    [system] = [system for system in card.systems if system.adapter == "lwc"]
    return card, system, [row for row in card.questions if row.system == system.name]


def case(name, text):
    turns = [{"speaker": "Ines", "text": "My parrot is called Quill."}, {"speaker": "Omar", "text": text}]
    questions = [{"question": "What is the parrot called?", "answer": "Quill"}]
    return {"id": name, "sessions": [{"date": "2023-05-08", "turns": turns}], "questions": questions}


@pytest.mark.slow
def test_a_sensitive_source_is_an_error_until_its_case_is_acknowledged(lwc):
    marker = "Such a file starts with -----BEGIN PRIVATE KEY-----."
    cases = [case("plain", "Lovely."), case("first", marker), case("second", marker)]
    Path("cases.json").write_text(json.dumps(cases), encoding="utf-8")
    run = run_here(lwc, benchmark="custom", data="cases.json")
    _, system, rows = lwc_of(run)
    assert {row.case: row.outcome for row in rows} == {
        "plain": "correct",
        "first": "error",
        "second": "error",
    }
    assert all("--acknowledge" in row.error for row in rows if row.outcome == "error")

    card, system, rows = lwc_of(resume_here(run, acknowledge=("first",)))
    assert {row.case: row.outcome for row in rows} == {
        "plain": "correct",
        "first": "correct",
        "second": "error",
    }
    assert any("acknowledged" in warning for warning in system.warnings)
    assert card.disclosure.spec["acknowledge"] == ["first"]


def test_a_k_beyond_its_limit_is_disclosed(lwc):
    record = Record()
    with opened(lwc, record=record) as memory:
        memory.load_sessions([session(1, None, "Ines: My parrot is called Quill.")])
        assert len(memory.search(Query("parrot", 1001))) == 1
    assert "at most 1000 hits" in record.warnings[0]


@only_real
def test_conforms(lwc):
    assert assert_conforms(lwc) == []


@only_real
def test_a_locomo_slice_is_traced_to_single_turns(lwc, shared):
    data = shared / "data/locomo/locomo10.json"
    _, system, _ = lwc_of(run_here(lwc, benchmark="locomo", data=data, cases=["conv-26"], limit=40))
    assert (system.counts.error, system.granularity) == (0, "turn")
    assert system.sdk_version.startswith("lwc ")
    assert system.metrics["recall_at_k"].value > 0.2
