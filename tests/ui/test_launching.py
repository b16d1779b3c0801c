"""Sweeps, reused memories and `--until-settled`, from Launch to their end on the Runs page."""

import pytest

from membench.store.runs import list_runs
from membench.ui.run_picker import run_label
from tests.support.engine import run_here
from tests.support.pages import after_jobs, click, enter, open_app, text_of
from tests.support.races import race_data

pytestmark = pytest.mark.slow


def started(app, db, flag):
    """The runs that Start makes, once they have ended."""
    assert flag in app.code[0].value
    before = {run.id for run in list_runs(db)}
    after_jobs(click(app, "Start"))
    return [run for run in list_runs(db) if run.id not in before]


def test_a_sweep_keeps_memories_that_a_later_run_queries(db):
    app = open_app("Launch", {"more_settings": True})
    enter(app, app.multiselect, "Further values of k", [3])
    assert "--sweep-k 3" in app.code[0].value
    first, further = started(enter(app, app.toggle, "Keep the memories afterwards", True), db, "--keep")
    assert "k = 10" in run_label(first) and "k = 3" in run_label(further)
    assert (first.state, further.state) == ("finished", "finished")

    app = open_app("Launch", {"more_settings": True})
    enter(app, app.selectbox, "Query the kept memories of", first.id)
    [again] = started(app, db, f"--eval-only {first.id}")
    assert again.state == "finished"
    assert again.memories_of == further.memories_of == first.id


def test_a_race_is_launched_watched_and_resumed_in_full(db, tmp_path):
    data = race_data(tmp_path / "users.json") | {"until_settled": False}
    app = open_app("Launch", clone=run_here("bm25", "bm25:label=twin", "recent", **data).id)
    assert "80 questions from" in text_of(app)
    enter(app, app.toggle, "Stop once the verdict is sure", True)
    assert "or at a tie within 13 points" in text_of(enter(app, app.number_input, "Tie margin in points", 13))
    started(app, db, "--until-settled")
    assert "Left, surely behind bm25" in text_of(open_app("Scorecard"))

    app = open_app("Runs")
    assert "Stopping saved" in text_of(app) and "left after 6 conversations" in text_of(app)
    assert any(each.value.count('class="mb-wave') > 2 for each in app.html)
    shown = text_of(after_jobs(click(app, "Go on to the full run")))
    assert "240 / 240" in shown and "Stopping saved" not in shown
