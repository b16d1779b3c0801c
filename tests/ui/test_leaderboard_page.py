"""The Leaderboard's ranking, its gate and its imported scorecards."""

import json

import pytest

from membench.reports.render import exports
from membench.reports.render.brief import brief_of
from membench.reports.scorecard import Report, build_scorecard
from membench.store.imported import list_imported
from membench.store.runs import get_run
from tests.support.engine import run_here
from tests.support.pages import after_jobs, click, drawn, enter, labelled, open_app, text_of, upload
from tests.support.runs import store_run

pytestmark = pytest.mark.slow
UPLOADER = "Import a JSON scorecard"


def test_matching_runs_are_ranked_together_and_others_refused_by_name(db):
    odd = store_run(db, {"odd": 0.5}, questions=61, spec={"k": 3, "context_tokens": 100})
    store_run(db, {"earlier": 0.95}, questions=61, spec={"k": 7})
    store_run(db, {"later": 0.3}, questions=61, spec={"k": 7})
    app = open_app("Leaderboard")
    assert "Pick earlier." in text_of(app) and "87.9%" in text_of(app).partition("Published figures")[2]

    refused = text_of(drawn(labelled(app.multiselect, "Runs and scorecards").select(odd.id).run()))
    assert "they differ in k and context size." in refused and "Pick earlier." not in refused
    assert "100" in refused.rpartition("context size")[2]
    assert "for later: a real lead" in text_of(click(app, "Keep those that match the first"))


def test_a_repeat_is_said_to_have_reproduced_its_original(db):
    systems = {"alpha": 1.0, "beta": 0.0}
    original = store_run(db, systems, questions=30)
    repeat_of = {"id": original.id, "source": original.id, "sha256": "a" * 64}
    store_run(db, systems, questions=30, plan={"repeat_of": repeat_of})
    shown = text_of(open_app("Leaderboard"))
    assert "Reproduced exactly" in shown and "Pick alpha." in shown


def test_two_runs_get_the_gates_verdict(db):
    base, new = (
        store_run(db, {"mine": skill}, questions=200, spec={"name": name})
        for name, skill in (("main", 0.9), ("<b>pr</b>", 0.4))
    )
    app = open_app("Leaderboard", runs=[base.id, new.id])
    assert "Fail: <b>pr</b> against main." in text_of(app) and "regressed, the first 10" in text_of(app)
    assert "Pass: main against <b>pr</b>." in text_of(click(app, "Swap the sides"))
    enter(app, app.number_input, "Most context tokens, on average", 100)
    assert "over the limit of 100 tokens" in text_of(app)
    assert "Fail: main against <b>pr</b>." in text_of(open_app("Leaderboard", **app.query_params))


def test_a_scorecard_is_imported_verified_and_repeated(db):
    original = Report.of_run(db, run_here(limit=6))
    genuine = exports.export_bytes(original, "json")
    edited = json.loads(genuine)
    edited["systems"][0]["metrics"]["mrr"]["value"] = 0.999
    app = open_app("Leaderboard", view="imported")

    shown = text_of(upload(app, UPLOADER, "edited.json", json.dumps(edited).encode()))
    assert "metrics.mrr.value" in shown.partition("Not consistent")[2]
    assert "Not consistent" not in text_of(click(app, "Remove it"))
    assert not list_imported(db)

    shown = text_of(upload(app, UPLOADER, "genuine.json", genuine))
    assert "Consistent: every count" in shown and brief_of(original.card).why in shown
    shown = text_of(upload(app, UPLOADER, "cut.json", genuine[:-50]))
    assert "cut.json" in shown and "Consistent: every count" not in shown
    after_jobs(click(open_app("Leaderboard", **app.query_params), "Start the repeat"))
    repeat = build_scorecard(db, get_run(db, "latest"))
    assert repeat.run.name == f"Repeat of {original.card.run.id}"
    assert repeat.systems[0].metrics == original.card.systems[0].metrics
