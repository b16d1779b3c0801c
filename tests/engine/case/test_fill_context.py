"""`--fill-context` holds every system to the same number of tokens, not of hits."""

import pytest

from membench.engine.planning.estimate import estimate
from membench.errors import InputError
from membench.reports.compare.conditions import mismatches
from membench.reports.compare.repeat import plan_repeat
from membench.reports.compare.verify import verify
from membench.reports.render.charts.recall import recall_curves
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.ui.launch.draft import Draft, DraftSystem
from membench.ui.launch.presets import PRESETS
from tests.support.cheats import cheat
from tests.support.engine import MODEL, card_of, database, quiet_channel, run_here


@pytest.mark.slow
def test_the_budget_is_filled_and_figures_at_k_keep_their_meaning():
    fields = {"k": 2, "context_tokens": 400}
    run = run_here("bm25", "oracle", fill_context=True, **fields)
    plain, filled = card_of(run_here("bm25", "oracle", **fields)), card_of(run)
    before, after = plain.system("bm25").metrics, filled.system("bm25").metrics
    for name in ("recall_at_k", "hit_at_k", "mrr", "ndcg_at_k", "session_recall_at_k"):
        assert after[name] == before[name]
    assert after["recall_in_context"].value > after["recall_at_k"].value
    assert after["found_rate"].value > before["found_rate"].value
    assert "recall_in_context" not in before
    assert (
        340
        < filled.system("bm25").context_tokens.p50
        <= max(r.context_tokens for r in filled.questions)
        <= 400
    )
    assert filled.system("bm25").rows_cut == 0
    curve = recall_curves(Report.of_run(database(), run))["bm25"]
    assert (curve.ks[-1], curve.recall[-1]) == (2, pytest.approx(after["recall_at_k"].value))

    assert verify(filled).differences == []
    assert "--fill-context" in filled.disclosure.command
    assert [each.condition for each in mismatches([plain, filled])] == ["hit limit"]
    assert plan_repeat(filled, load_settings()).spec.fill_context


@pytest.mark.slow
def test_a_system_is_asked_for_no_more_than_its_limit_and_that_is_disclosed():
    card = card_of(run_here(cheat("Limited"), fill_context=True, limit=5))
    assert max(len(row.retrieved) for row in card.questions) == 12
    assert any("at most 12 hits" in note for note in card.disclosure.notes)


def test_the_estimate_counts_the_filled_context():
    def sent(**fields):
        spec = RunSpec(benchmark="demo", adapters=["bm25"], answer_model=MODEL, k=1, limit=5, **fields)
        lines = estimate(quiet_channel(), load_settings(), spec).lines
        return next(line.input_tokens for line in lines if line.phase == "answer")

    assert sent(fill_context=True) > 2 * sent()


def test_a_sweep_over_k_is_refused():
    with pytest.raises(InputError, match="nothing to vary"):
        run_here(fill_context=True, sweep_k=[5])


def test_only_the_defensible_preset_fills_the_context():
    draft = Draft([DraftSystem("bm25")])
    for name in ("defensible", "quick", "defensible", "demo"):
        PRESETS[name].apply(draft)
        assert draft.spec(load_settings()).fill_context == (name == "defensible")
