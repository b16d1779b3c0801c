"""The curve gives what runs at its other sizes would have found, and warns only of a real change of order."""

import pytest

from membench.reports.compare.verify import verify
from membench.reports.render import markdown
from membench.reports.render.charts.context_curve import found_against_context
from membench.reports.scorecard import Report
from membench.store.runs import list_runs
from tests.support.engine import card_of, database, run_here
from tests.support.runs import store_run

CHANGES = "The order changes with the size of the context"


@pytest.mark.slow
def test_each_point_is_what_a_run_of_that_size_finds():
    run = run_here("bm25", "recent", context_tokens=200, sweep_context_tokens=[25, 50, 100, 400])
    cards = {each.spec.context_tokens: card_of(each) for each in list_runs(database())}
    card = card_of(run)
    for name in ("bm25", "recent"):
        curve = {size: point.value for size, point in card.system(name).found_by_context.items()}
        assert curve.keys() >= {25, 50, 100, 200}
        assert curve == {size: cards[size].system(name).metrics["answer_shown"].value for size in curve}
    assert verify(card).differences == []
    assert "200 (this run)" in markdown.render(card)
    assert list(found_against_context(card).figure.data[0].x)[:4] == [25, 50, 100, 200]

    next(row for row in card.questions if row.found_at_tokens == 200).found_at_tokens = 25
    assert "found_by_context" in verify(card).differences[0]


@pytest.mark.slow
def test_k_hits_give_no_curve():
    card = card_of(run_here(k=3, limit=4))
    assert (card.systems[0].found_by_context, found_against_context(card).figure) == ({}, None)


def with_curves(db, **systems):
    """Each system finds so many of 200 questions at 250 tokens and at 4,000, with hits that fill so many."""
    run = store_run(db, dict.fromkeys(systems, 0.5), questions=200, spec={"k": None, "context_tokens": 2000})
    report = Report.of_run(db, run)
    columns = report.rows.recorded.columns
    for own, (early, late, fillable) in zip(report.rows.of_system, systems.values(), strict=True):
        columns["fillable_tokens"][own] = fillable
        for at, row in enumerate(own):
            if (place := at * 37 % 200) < late:
                columns["found_at_tokens"][row] = 250 if place < early else 4000
    return report.recomputed().card


def test_only_a_change_of_order_beyond_noise_is_told(db):
    def told(**systems):
        return [each for each in with_curves(db, **systems).warnings if CHANGES in each]

    [warning] = told(turns=(100, 120, 4000), sessions=(40, 170, 4000))
    assert "turns finds more at 250 tokens (by 30.0 points), and sessions finds more at 4,000" in warning
    assert not told(turns=(100, 120, 4000), sessions=(40, 122, 4000))
    assert not told(turns=(100, 120, 3000), sessions=(40, 170, 4000))  # Its hits end before 4,000.
