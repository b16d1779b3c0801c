"""Systems built to fail in each way go through real runs, and must be given the right cause."""

import csv
import io
import json
from pathlib import Path

import pytest

from membench.reports.render import exports
from membench.reports.scorecard import Report
from tests.support import failing
from tests.support.engine import MODEL, card_of, database, run_here
from tests.support.judging import write_lines
from tests.support.model_server import is_judging, plausible_reply

pytestmark = pytest.mark.slow
RETRIEVAL_CAUSES = {
    "works": None,
    "forgets": "lost_in_writing",
    "looks_elsewhere": "not_retrieved",
    "finds_nothing": "not_retrieved",
    "ranks_too_low": "not_retrieved",
    "finds_half": "partly_retrieved",
    "rambles": "cut_by_budget",
    "crashes": "infrastructure",
}
JUDGED_CAUSES = RETRIEVAL_CAUSES | {
    "garbles": "not_retrieved",
    "summarises": "not_retrieved",
    "hides_sources": "not_retrieved",
}


def run_failing(*ways, others=(), **fields):
    sessions = [["I got a tortoise.", "My tortoise is called Biscuit."], ["It rained.", "The bus was late."]]
    conversation = {
        "id": "pets",
        "sessions": [
            {
                "date": f"2024-03-0{day}T09:00:00",
                "messages": [{"id": f"m{day}{at}", "speaker": "A", "text": t} for at, t in enumerate(texts)],
            }
            for day, texts in enumerate(sessions, 1)
        ],
        "questions": [
            {
                "id": "q",
                "question": "What is the tortoise called?",
                "answer": "Biscuit",
                "evidence": ["m10", "m11"],
            }
        ],
    }
    Path("pets.json").write_text(json.dumps({"conversations": [conversation]}), encoding="utf-8")
    adapters = [f"{failing.__file__}:Failing:way={way},label={way}" for way in ways]
    return run_here(
        *adapters, *others, benchmark="custom", data="pets.json", k=10, context_tokens=500, **fields
    )


def causes(run):
    return {row.system: row.cause for row in card_of(run).questions}


def test_each_way_of_failing_gets_its_cause_in_the_scorecard_and_the_csv(model_server):
    run = run_failing(*JUDGED_CAUSES, others=[f"{failing.__file__}:Guesses"], answer_model=MODEL)
    expected = JUDGED_CAUSES | {"guesses": "unknown"}
    assert causes(run) == expected
    table = exports.export_bytes(Report.of_run(database(), run), "csv").decode("utf-8-sig")
    assert {row["system"]: row["cause"] or None for row in csv.DictReader(io.StringIO(table))} == expected


def test_retrieval_faults_get_the_same_causes_without_a_model():
    assert causes(run_failing(*RETRIEVAL_CAUSES)) == RETRIEVAL_CAUSES


@pytest.mark.parametrize("way", ["garbles", "hides_sources"])
def test_no_rival_changes_the_test_of_found(way):
    card = card_of(run_failing("works", way))
    assert [system.metrics["found_rate"].value for system in card.systems] == [1, 0]


def test_a_split_vote_is_blamed_on_the_judges(model_server):
    model_server.reply = lambda call: "YES" if call.model == "gpt-4o" else plausible_reply(call)
    run = run_failing("garbles", answer_model=MODEL, judge_models=[MODEL, "gpt-4o", "gpt-4.1-mini"])
    assert causes(run) == {"garbles": "judges_disagree"}


def test_an_unreadable_verdict_is_infrastructure(model_server):
    model_server.reply = lambda call: "Hmm." if is_judging(call) else plausible_reply(call)
    assert causes(run_failing("works", answer_model=MODEL)) == {"works": "infrastructure"}


def test_a_listed_gold_is_blamed_before_the_system(model_server):
    errata = write_lines("errata.jsonl", [{"question_id": "q", "reason": "The tortoise was renamed."}])
    run = run_failing("garbles", "works", answer_model=MODEL, errata=errata)
    assert causes(run) == {"garbles": "bad_gold", "works": None}


def test_a_system_that_serves_superseded_facts_is_told_so():
    card = card_of(run_here(f"{failing.__file__}:LivesInThePast", benchmark="staleness", max_cases=1))
    outdated = [row for row in card.questions if row.cause == "outdated"]
    assert outdated
    assert outdated == [row for row in card.questions if row.scores.get("superseded_served") == 1]


def test_answering_the_unanswerable_is_told_apart(model_server):
    run = run_here(f"{failing.__file__}:Guesses", answer_model=MODEL, categories=["adversarial"])
    assert {row.cause for row in card_of(run).questions} == {"did_not_decline"}


def test_right_ids_on_emptied_or_shortened_text_are_lost_in_writing():
    run = run_here(*(f"{failing.__file__}:Keeps:words={n},label=keeps{n}" for n in (1000, 6, 0)))
    report = Report.of_run(database(), run)
    whole, six, hollow = report.card.systems
    assert whole.funnel["said"] == whole.funnel["stored"] > 2 * six.funnel["stored"] > 0
    assert "lost_in_writing" not in whole.causes
    assert hollow.causes["lost_in_writing"] == hollow.funnel["said"]
    assert hollow.metrics["found_rate"].value == 0
    assert hollow.metrics["recall_at_k"].value < 0.02
    assert len({system.counts.nothing_to_find for system in report.card.systems}) == 1
    for kind in ("md", "html"):
        assert b"Where answers were lost" in exports.export_bytes(report, kind)


def test_an_older_value_that_was_kept_is_told_from_a_fact_never_held():
    card = card_of(run_here(f"{failing.__file__}:Keeps:weeks=8", benchmark="staleness", max_cases=3))
    by_cause = {
        cause: {row.category for row in card.questions if row.cause == cause}
        for cause in ("only_older_stored", "lost_in_writing")
    }
    assert "changed" in by_cause["only_older_stored"]
    assert "unchanged" in by_cause["lost_in_writing"] - by_cause["only_older_stored"]
