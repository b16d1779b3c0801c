import csv
import io
import json

import pytest

from membench.reports.compare.verify import verify
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.store.reviews import annotate_question
from membench.ui.questions.export import exported
from membench.ui.questions.grid import Grid
from membench.ui.questions.view import View
from membench.ui.scorecard.downloads import answer_sets
from tests.support.runs import store_run

FAILED = {("alpha", 1, 0), ("alpha", 0, 2), ("alpha", 1, 2), ("beta", 1, 2)}


@pytest.fixture
def report(db):
    run = store_run(db, questions=4, repeats=2, result=lambda *key: {"right": key not in FAILED})
    annotate_question(db, run.id, "q0", True, "Ask <b>Sam</b>")
    return Report.of_run(db, run)


def failed_as(kind, report):
    grid = Grid.of(report)
    return exported(report, grid, grid.select(View(show="failed")), kind).decode("utf-8-sig")


def test_only_the_repeats_that_pass_the_filter_are_exported(report):
    rows = csv.DictReader(io.StringIO(failed_as("csv", report)))
    assert {(row["id"], row["repeat"]) for row in rows} == {("q0", "1"), ("q2", "0"), ("q2", "1")}
    card = Scorecard.model_validate(json.loads(failed_as("json", report)))
    assert "2 of 4 questions, not all in every repeat" in card.disclosure.narrowed[-1]
    assert verify(card).differences == []


@pytest.mark.parametrize(("kind", "note"), [("md", r"Ask \<b\>Sam"), ("html", "Ask &lt;b&gt;Sam")])
def test_readable_exports_hold_the_questions_flags_and_notes(report, kind, note):
    text = failed_as(kind, report)
    for expected in ("q0, repeat 2", "What is fact 0?", "value 2", "Flagged:", note, "Coverage: partial"):
        assert expected in text
    assert "q0, repeat 1" not in text and "What is fact 1?" not in text


@pytest.mark.parametrize(("system", "count"), [("", 1), ("alpha", 3)])
def test_all_failed_follows_the_system_filter(report, system, count):
    assert len(Grid.of(report).select(View(show="all_failed", system=system))) == count


def test_the_choice_of_hypotheses_counts_repeats_as_the_pages_do(db):
    sets = answer_sets(Report.of_run(db, store_run(db, {"alpha": 1}, questions=2, repeats=2)))
    assert sets == {"alpha, repeat 1": ("alpha", 0), "alpha, repeat 2": ("alpha", 1)}
