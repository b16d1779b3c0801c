"""By default every system is held to the same number of tokens, not of hits."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.cli.run_options import build_spec
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.reader_context import Limits, ReaderContext
from membench.engine.planning.estimate import estimate
from membench.engine.planning.plan import plan_run
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.models.tokens import estimate_tokens
from membench.records import Case, Hit
from membench.reports.compare.conditions import mismatches
from membench.reports.compare.repeat import plan_repeat
from membench.reports.compare.verify import verify
from membench.reports.render.charts.recall import recall_curves
from membench.reports.scorecard import Report
from membench.scoring.context import render_context
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.ui.launch.form import ChosenSystem, RunForm
from membench.ui.launch.presets import PRESETS
from tests.support.cheats import cheat
from tests.support.engine import MODEL, card_of, database, run_here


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
        390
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
        lines = estimate(JobContext(), load_settings(), spec).lines
        return next(line.input_tokens for line in lines if line.phase == "answer")

    assert sent(fill_context=True) > 2 * sent()


def test_a_sweep_over_k_is_refused():
    with pytest.raises(InputError, match="nothing to vary"):
        run_here(fill_context=True, sweep_k=[5])


def test_every_preset_fills_the_context():
    form = RunForm([ChosenSystem("bm25")])
    for preset in PRESETS.values():
        preset.apply(form)
        assert form.spec(load_settings()).fills_context


def own_data(*history_tokens):
    """A file with one question for each history, whose turns are ten tokens long."""
    cases = [
        {
            "id": f"c{at}",
            "sessions": [{"turns": [{"speaker": "Al", "text": f"{n:036}"} for n in range(tokens // 10)]}],
            "questions": [{"question": "Which?", "answer": "None"}],
        }
        for at, tokens in enumerate(history_tokens)
    ]
    Path("own.jsonl").write_text("\n".join(map(json.dumps, cases)), encoding="utf-8")
    return {"benchmark": "custom", "data": "own.jsonl", "adapters": ["bm25"]}


@pytest.mark.parametrize(
    ("histories", "fields", "size", "fills"),
    [
        ((9000,), {}, 2000, True),
        ((100, 2000, 9000), {}, 500, True),
        ((100, 2000, 9000), {"limit": 1, "fill_context": True}, 500, True),
        ((100,), {}, 200, True),
        ((100,), {"context_tokens": 3000}, 3000, True),
        ((100,), {"k": 10}, 8000, False),
        ((100,), {"sweep_k": [3]}, 8000, False),
        ((100,), {"k": 3, "context_tokens": 50}, 50, False),
        ((100,), {"k": 10, "fill_context": True}, 8000, True),
    ],
)
def test_the_size_of_the_context(histories, fields, size, fills):
    prepared = plan_run(RunSpec(**own_data(*histories), **fields), load_settings())
    assert (prepared.spec.context_tokens, prepared.spec.fills_context) == (size, fills)
    assert f"--context-tokens {size}" in prepared.plan.command
    assert plan_run(prepared.spec, load_settings()).spec == prepared.spec


@pytest.mark.slow
def test_kept_memories_are_queried_at_the_stored_size_unless_k_is_given():
    kept = run_here(context_tokens=250, keep=True, limit=2)
    again, at_k = (
        build_spec({"eval_only": kept.id} | more, None, load_settings()) for more in ({}, {"k": 3})
    )
    assert (again.fills_context, again.context_size) == (True, 250)
    assert (at_k.fills_context, at_k.context_size) == (False, 8000)


@given(
    st.lists(st.builds(Hit, st.text(max_size=400), date=st.sampled_from([None, "2023-05-08", "2024-01-01"]))),
    st.integers(1, 300),
)
def test_a_filled_context_is_full_and_never_over(hits, budget):
    context = ReaderContext(hits, MaskedHistory(Case("c", [], [])), Limits(10, budget, fill=True))
    whole = estimate_tokens(render_context(hits, grouped=True))
    assert min(whole, budget - 20) <= estimate_tokens(context.text) <= budget


def test_short_hits_of_one_date_share_it():
    may, june = "2023-05-08T13:56:00", "2023-06-01"
    hits = [Hit("a", date=may), Hit("b", date=june), Hit("c", date=may), Hit("d")]
    assert render_context(hits, grouped=True) == (
        "[4] d\nFrom 2023-05-08 13:56:\n[1] a\n[3] c\nFrom 2023-06-01:\n[2] b\n"
    )
