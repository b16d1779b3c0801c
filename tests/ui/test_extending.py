"""The dashboard extends an unsettled run, and ranks it with the original on what they share."""

import pytest

from membench.reports.compare.repeat import as_original
from membench.reports.compare.sources import keep_source
from membench.store.runs import get_run
from tests.support.engine import card_of, database, run_here
from tests.support.pages import after_jobs, drawn, labelled, open_app, text_of
from tests.support.scorecards import document_of, report_of, saved

pytestmark = pytest.mark.slow


def test_a_run_is_extended_from_its_verdict():
    old = run_here("bm25", "recent", limit=4)
    app = drawn(labelled(open_app("Scorecard", run=old.id).button, "Extend this run").click().run())
    labelled(app.number_input, "Questions in all").set_value(6)
    after_jobs(drawn(labelled(app.button, "Start the extension").click().run()))
    grown = get_run(database(), "latest")
    assert card_of(grown).disclosure.extensions[0].questions == (4, 6)

    app = open_app("Leaderboard", runs=[old.id, grown.id])
    app = drawn(labelled(app.toggle, "Rank them on the 4 questions that they share").set_value(True).run())
    assert "Next:" in text_of(app)


def test_a_repeat_of_a_runs_file_is_reported_on_both_pages():
    db = database()
    original = report_of(db)
    source = keep_source(db, saved(document_of(original)))
    repeat = report_of(db, plan={"repeat_of": as_original(original.card, source)})
    for report in (original, repeat):
        assert "Reproduced exactly" in text_of(open_app("Scorecard", run=report.card.run.id))
