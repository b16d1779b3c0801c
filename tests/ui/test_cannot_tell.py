"""Without a judge, a question that words cannot decide is no failure, wherever questions are listed."""

import csv
import json

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.reports.render.charts.failures import failure_causes
from membench.reports.render.exports import export_bytes
from membench.reports.render.html.failures import failures_of
from membench.reports.render.questions import as_markdown
from membench.reports.scorecard import Report
from membench.ui.questions.grid import Grid
from membench.ui.questions.view import View
from tests.support.pages import open_app, text_of
from tests.support.runs import store_run

# Found, missed, a gold that words cannot tell, and an unanswerable question.
ROWS = [
    {"right": True},
    {"right": False},
    {"scores": {"words_tell": 0.0, "lexical_match": 0.0}},
    {"scores": {}, "evidence_total": 0, "evidence_found": 0},
]


@pytest.fixture
def report(db):
    run = store_run(
        db,
        questions=4,
        judged=False,
        question=lambda index: {"unanswerable": True, "evidence": (), "gold": ""} if index == 3 else {},
        result=lambda _, __, index: ROWS[index],
    )
    return Report.of_run(db, run)


@pytest.mark.parametrize(
    ("view", "rows"),
    [
        ({"show": "failed"}, [1]),
        ({"show": "all_failed"}, [1]),
        ({"show": "cannot_tell"}, [2, 3]),
        ({"cause": "words_cannot_tell"}, [2]),
    ],
)
def test_the_filters(report, view, rows):
    assert Grid.of(report).select(View(**view)).tolist() == rows


@pytest.mark.slow
def test_the_page(report):
    words = text_of(open_app("Questions"))
    assert words.count("≈ Cannot tell") == 4
    assert "alpha 1 / 2" in words and "For 2 of these" in words and "Words cannot tell" not in words
    assert "alpha ≈ cannot tell" in text_of(open_app("Questions", question="q3"))


def test_the_chart_of_failures(report):
    chart = failure_causes(report.card)
    assert [name for name, _ in chart.legend] == ["Not retrieved", "Partly retrieved"]
    assert [total.text for total in chart.figure.layout.annotations] == ["<b>1</b> of 2"] * 2


def test_the_terminal(report):
    def listed(*options):
        printed = CliRunner().invoke(app, ["questions", "latest", "--system", "alpha", "--json", *options])
        return [(row["id"], row["outcome"]) for row in json.loads(printed.stdout)]

    assert listed() == listed("--outcome", "missed") == [("q1", "wrong")]
    assert listed("--outcome", "cannot_tell") == [("q2", "wrong"), ("q3", "wrong")]  # As in the scorecard.
    assert "alpha: cannot tell" in CliRunner().invoke(app, ["questions", "latest", "--id", "q2"]).stdout


def test_the_exports(report):
    assert [failure.id for failure in failures_of(report).shown] == ["q1"]
    text = as_markdown(report)
    assert (text.count("| missed |"), text.count("| cannot tell |")) == (2, 4)
    assert b"Words cannot tell:" not in export_bytes(report, "md")  # It is no cause of failure.


def test_json_and_csv_mark_the_rows_that_found_leaves_out(report):
    as_json = json.loads(export_bytes(report, "json"))["questions"]
    as_csv = list(csv.DictReader(export_bytes(report, "csv").decode("utf-8-sig").splitlines()))
    for rows in (as_json, as_csv):
        assert [row["id"] for row in rows if row.get("cannot_tell")] == ["q2", "q3"] * 2
