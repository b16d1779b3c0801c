"""`--until-settled`, from the engine to `verify`."""

import json

import pytest

from membench.engine.judging.rejudge import judge_again
from membench.engine.run import waves
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.reports.compare.combine import combine
from membench.reports.compare.gate import run_gate
from membench.reports.compare.gate_checks import GateRules
from membench.reports.compare.repeat import as_original, plan_repeat
from membench.reports.compare.verify import verify
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.spec import JudgeSpec
from membench.store.changes import ResultKey
from membench.store.results import list_ingestions
from membench.store.reviews import set_override
from tests.support.engine import MODEL, card_of, database, outcomes, resume_here, run_here
from tests.support.races import race_data
from tests.support.scorecards import differences_in, document_of

pytestmark = pytest.mark.slow
THREE = ("bm25", "bm25:label=twin", "recent")


@pytest.fixture
def data(tmp_path):
    return race_data(tmp_path / "users.json")


def report(run):
    return Report.of_run(database(), run)


def ingested(run):
    memories = list_ingestions(database(), run)
    return {system.name: sum(m.system == system.name for m in memories) for system in run.plan.systems}


def test_a_clear_winner_ends_the_run_and_resume_goes_on_in_full(data):
    run = run_here("bm25", "recent", "no-memory", repeats=2, **data)
    card = card_of(run)
    assert (run.state, run.stop_reason, card.coverage) == ("finished", "settled", "partial")
    assert card.headline.winner == "bm25"
    assert ingested(run) == {"bm25": 12, "recent": 12, "no-memory": 12}
    assert (card.saved.ingestions, card.saved.full_ingestions, card.saved.results) == (60, 96, 300)
    assert {(s.counts.selected, s.counts.pending, s.counts.error) for s in card.systems} == {(60, 0, 0)}
    assert "Replaying the stopping rule" in verify(card).summary
    assert b"Stopping saved 60 of 96 ingestions" in export_bytes(report(run), "md")
    assert verify(report(run).only([card.questions[0].id]).scorecard()).ok

    run = resume_here(run)
    full = run_here("bm25", "recent", "no-memory", repeats=2, **data | {"until_settled": False})
    assert (run.stop_reason, card_of(run).coverage, ingested(run)) == (None, "complete", ingested(full))
    assert outcomes(run) == outcomes(full)
    assert card_of(run).comparisons == card_of(full).comparisons
    assert verify(card_of(run)).ok


def test_nothing_is_ingested_for_who_left_and_a_margin_ends_a_tie(data):
    run = run_here(*THREE, **data)
    card = card_of(run)
    assert ingested(run) == {"bm25": 16, "twin": 16, "recent": 6}
    assert (run.stop_reason, card.coverage, card.headline.winner) == (None, "partial", None)
    assert [pair.clusters for pair in card.comparisons] == [16, 6, 6]
    assert card.system("recent").left_after == 6
    assert verify(card).ok

    tied = card_of(run_here(*THREE, margin=13, **data))
    assert (tied.run.stop_reason, tied.headline.winner) == ("settled", None)
    assert "surely within 13.0 points of twin" in tied.headline.sentence
    widths = [wave.high - wave.low for wave in tied.comparisons[0].waves]
    assert widths[-1] <= 0.26 < widths[-2]
    assert verify(tied).ok


@pytest.mark.parametrize("stored", [False, True], ids=["before the decision", "after it"])
@pytest.mark.parametrize("systems", [THREE, THREE[1:]], ids=["midway", "last wave"])
def test_a_crash_changes_nothing(data, monkeypatch, systems, stored):
    calm, record_wave = run_here(*systems, margin=13, **data), waves.record_wave

    def crash(*arguments):
        if stored:
            record_wave(*arguments)
        raise RuntimeError("The power went.")

    with monkeypatch.context() as patch:
        patch.setattr(waves, "record_wave", crash)
        run = run_here(*systems, margin=13, **data)
    assert run.state == "failed"
    assert verify(card_of(run)).ok
    run = resume_here(run)
    assert (run.stop_reason, run.plan.race, ingested(run)) == ("settled", calm.plan.race, ingested(calm))
    assert outcomes(run) == outcomes(calm)


def test_an_unfinished_wave_decides_nothing(data, model_server):
    run = run_here("bm25", "recent", judge_models=[MODEL], budget=0.002, **data)
    card = card_of(run)
    assert (run.state, card.comparisons, card.headline.sentence) == ("paused", [], "No wave is complete yet.")
    assert any(system.counts.correct for system in card.systems)
    assert verify(card).ok
    assert resume_here(run, budget=5).stop_reason == "settled"


def test_later_verdicts_change_the_figures_but_not_the_decisions(data, model_server):
    run = run_here("bm25", "recent", judge_models=[MODEL], **data)
    set_override(database(), ResultKey(run.id, "bm25", 0, card_of(run).questions[0].id), "wrong")
    model_server.reply = lambda call: "YES"
    judge_again(JobContext(), load_settings(), run.id, JudgeSpec(models=["gpt-4o"]))
    card = card_of(run)
    assert (card.run.pass_number, card.run.stop_reason, card.headline.winner) == (2, "settled", None)
    assert card.disclosure.race == run.plan.race
    assert verify(card).ok


def test_verify_catches_a_forged_race(data):
    honest = json.dumps(document_of(report(run_here(*THREE, margin=13, **data))))

    def differences(forge):
        document = json.loads(honest)
        forge(document, document["disclosure"]["race"])
        return " ".join(differences_in(document))

    assert not differences(lambda card, race: None)
    assert "order" in differences(lambda card, race: race["order"].reverse())
    assert "waves" in differences(lambda card, race: race.update(waves=[]))
    assert "replaying" in differences(lambda card, race: race.update(ending="one_left"))
    assert "replaying" in differences(lambda card, race: race["left"]["recent"].update(after=7))
    assert "replaying" in differences(lambda card, race: race.update(margin=0.5))
    assert "its rows" in differences(lambda card, race: card["questions"].pop())
    assert "saved" in differences(lambda card, race: card["saved"].update(ingestions=47))
    assert differences(lambda card, race: card["disclosure"].update(race=None))


def test_a_race_repeats_but_is_not_ranked_with_other_runs(data):
    run = run_here(*THREE, margin=13, **data)
    spec = plan_repeat(card_of(run), load_settings()).spec
    original = as_original(card_of(run), run.id)
    again = run_here(*spec.adapters, original=original, **spec.model_dump(exclude={"adapters"}))
    assert again.plan.race == run.plan.race
    assert combine([report(again), report(run)]).card.run.id == run.id
    with pytest.raises(InputError, match="stopping rule differs"):
        combine([report(run), report(run_here("word-overlap", "recent", **data))])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"adapters": ["bm25", "oracle"]}, "two or more contenders"),
        ({"sweep_k": [3]}, "sweep"),
        ({"repeats": 2, "resample": True}, "--resample"),
        ({"until_settled": False, "margin": 5}, "Add --until-settled"),
        ({"margin": 0}, "Bad margin"),
    ],
)
def test_what_cannot_be_valid_is_refused(data, fields, cause):
    with pytest.raises(InputError, match=cause):
        run_here(*THREE, **data | fields)


def test_too_little_data_is_one_wave_and_says_so(tmp_path):
    run = run_here("bm25", "recent", **race_data(tmp_path / "few.json", cases=4))
    assert (run.stop_reason, card_of(run).coverage) == (None, "complete")
    assert any("can save nothing" in warning for warning in run.plan.warnings)
    before, run = outcomes(run), resume_here(run)
    assert (run.state, run.plan.race, outcomes(run)) == ("finished", None, before)
    assert verify(card_of(run)).ok and run_gate(report(run), report(run), GateRules()).passed
