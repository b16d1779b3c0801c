"""Scorecards of 0.1.0 verify under their own rules, and gain nothing by it."""

import json
from dataclasses import replace

import pytest

from membench.outcomes.rows import settle
from membench.reports.analysis.figures import analyse
from membench.reports.compare.combine import combine
from membench.reports.compare.gate import run_gate
from membench.reports.compare.gate_checks import GateRules
from membench.reports.compare.legacy import CHANGED
from membench.reports.compare.sources import report_of_document
from membench.reports.compare.verify import verify
from membench.reports.data.scorecard_file import parse_scorecard
from membench.reports.scorecard import Report
from tests.support.runs import add_pass, store_run
from tests.support.scorecards import differences_in, document_of, report_of


def crashes_on_its_misses(system, repeat, index):
    if system == "beta":
        return {"right": index >= 32}
    return {"status": "error"} if index >= 62 else {"right": True}


def as_written_by_the_first_release(report):
    rows = settle(replace(report.rows.recorded, legacy_rules=True))
    header = report.card.model_copy(update={"written_by": "0.1.0"}, deep=True)
    header.disclosure.membench_version = "0.1.0"
    return document_of(Report(analyse(header, rows), rows, report.texts))


def checked(document):
    return verify(parse_scorecard(json.dumps(document).encode(), "s.json"))


def opened(document):
    return report_of_document(json.dumps(document).encode(), "s.json")


@pytest.fixture
def won_by_crashing(db):
    return as_written_by_the_first_release(report_of(db, questions=100, result=crashes_on_its_misses))


@pytest.mark.slow
def test_an_overturned_winner_verifies_and_is_never_shown_as_one(db, won_by_crashing):
    assert won_by_crashing["headline"]["winner"] == "alpha"
    assert checked(won_by_crashing).ok
    assert f"{CHANGED} It named alpha the winner" in checked(won_by_crashing).summary
    for report in (opened(won_by_crashing), combine([opened(won_by_crashing)] * 2)):
        assert (report.card.headline.ranking, report.card.headline.winner) == (["beta", "alpha"], None)
        assert report.card.warnings[0].startswith(CHANGED)
        assert differences_in(document_of(report)) == []


@pytest.mark.parametrize("trace", ["version", "phase", "leak"])
def test_a_new_scorecard_that_claims_to_be_old_is_held_to_the_new_rules(won_by_crashing, trace):
    if trace == "version":
        won_by_crashing["disclosure"]["membench_version"] = "0.2.0"
    else:
        won_by_crashing["questions"][99] |= {"error_phase": "search"} if trace == "phase" else {"leaks": 1}
    assert any(line.startswith("headline.winner") for line in checked(won_by_crashing).differences)


def test_a_verdict_that_stands_draws_no_remark(db):
    document = as_written_by_the_first_release(report_of(db))
    assert checked(document).ok
    assert CHANGED not in checked(document).summary + str(opened(document).card.warnings)


@pytest.mark.slow
def test_the_old_name_of_the_fallback_and_an_empty_headline_pass_verify(db):
    keyless = report_of(db, {"a": 0.9, "b": {"granularity": "none", "skill": 0.1}}, judged=False)
    blanked = Report.of_run(db, add_pass(db, store_run(db), lambda *_: "unjudged"))
    for document in map(as_written_by_the_first_release, (keyless, blanked)):
        assert checked(document).ok
        assert CHANGED in checked(document).summary
        report = opened(document)
        assert report.card.warnings[0].startswith(CHANGED)
        assert differences_in(document_of(report)) == []
        assert differences_in(document_of(report.only(["q0", "q1"]))) == []


def test_a_scorecard_a_comparison_and_a_gate_say_what_the_first_release_did_not_check(db):
    old, new = opened(as_written_by_the_first_release(report_of(db))), report_of(db)
    compared = (combine(each).card.warnings for each in ([old, new], [new, old]))
    for texts in (old.card.warnings, *compared, run_gate(old, new, GateRules()).notes):
        (warning,) = (text for text in texts if "check for leaks" in text)
        assert old.card.run.id in warning and new.card.run.id not in warning
    assert "check for leaks" not in str(new.card.warnings)
