"""The stopping rule. `tests/perf/bench_stopping.py` runs the same simulations at length."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.outcomes.race import replay
from membench.outcomes.rows import settle
from membench.reports.analysis.ranking import Ranking
from membench.scoring.statistics import ALPHA
from membench.scoring.stopping import Look, decide, plan_waves
from membench.store.plan import Race, RaceCase
from tests.support.races import SHAPES, SINGLES, draw, race, simulate
from tests.support.scorecards import LOCOMO_SIZES, Simulation


def ranked(right, sizes, **faults):
    """Through the code that the engine and the scorecard use."""
    recorded = Simulation(len(right), sizes).rows(right, **faults).recorded
    order = [RaceCase(id=f"c{at}", stratum="any", questions=size) for at, size in enumerate(sizes)]
    ended = replay(recorded, Race(order=order, waves=plan_waves(sizes), judged=True), len(sizes))
    had = np.array([ended.had(system.name) for system in recorded.systems])[recorded["system"]]
    place = np.repeat(np.arange(len(sizes)), sizes)[recorded["question"]]
    return ended, Ranking(settle(replace(recorded.take(np.flatnonzero(place < had)), race=ended)))


@given(st.lists(st.integers(1, 200), min_size=1, max_size=300))
def test_waves_cover_everything_and_never_decide_on_little(sizes):
    waves = plan_waves(sizes)
    assert waves == sorted(set(waves))
    assert waves[-1] == len(sizes)
    assert all(end >= 6 and sum(sizes[:end]) >= 25 for end in waves[:-1])


def test_the_levels_spend_under_five_percent_on_a_random_walk():
    from scipy.special import ndtri

    waves = tuple(plan_waves(SINGLES))
    steps = np.random.default_rng(0).normal(size=(100_000, len(waves))) * np.sqrt(np.diff([0, *waves]))
    bounds = [-ndtri(Look(waves, end).level / 2) for end in waves]
    assert 0.043 < (abs(steps.cumsum(axis=1)) / np.sqrt(waves) > bounds).any(axis=1).mean() < ALPHA


@pytest.mark.slow
def test_clear_gaps_stop_early_and_a_small_one_is_still_found():
    assert simulate((0.8, 0.5), SINGLES, 200).median <= 50
    assert simulate((0.7, 0.5), SINGLES, 200).median <= 110
    assert simulate((0.7, 0.5), LOCOMO_SIZES, 100).median < 10
    small = simulate((0.75, 0.65), SINGLES, 200)
    assert small.right_winners >= small.full_run - 0.1


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("systems", "trials"), [(2, 400), (4, 60)])
def test_equal_systems_seldom_have_a_winner(shape, systems, trials):
    chance = 2 * (ALPHA * (1 - ALPHA) / trials) ** 0.5  # So few trials can only catch a gross fault.
    assert simulate((0.7,) * systems, SHAPES[shape], trials).winners <= ALPHA + chance


@pytest.mark.parametrize("shape", SHAPES)
def test_the_simulation_decides_as_the_engine_and_the_scorecard_do(shape):
    rng, sizes = np.random.default_rng(1), SHAPES[shape]
    for _ in range(8):
        right = draw(rng, (0.75, 0.65, 0.4), sizes)
        ended, ranking = ranked(right, sizes)
        assert race(right, sizes) == (ranking.winner, ended.done, bool(ended.left))


def test_neither_failing_nor_leaking_puts_a_rival_out():
    right = draw(np.random.default_rng(0), (0.5, 0.5), SINGLES)
    ended, ranking = ranked(right, SINGLES, failed=~right & [[True], [False]])
    assert (ended.left, ended.done, ranking.winner) == ({}, 500, None)

    right = draw(np.random.default_rng(0), (0.9, 0.3), SINGLES)
    ended, ranking = ranked(right, SINGLES, leaked=np.arange(1000).reshape(2, 500) == 0)
    assert (ended.left, ranking.winner) == ({}, None)


def test_who_left_early_is_compared_on_shared_conversations_and_ranks_below():
    right = np.zeros((3, 500), dtype=bool)
    right[2, :10] = True  # 40% of the first wave, which is more than the others have in the end.
    right[:2, :25] = right[0, ::5] = True
    ended, ranking = ranked(right, SINGLES)
    assert ended.had("s2") == 25 < ended.had("s1")
    assert ranking.values["s2"] > ranking.values["s1"]
    assert (ranking.order, ranking.winner) == (["s0", "s1", "s2"], "s0")
    assert [pair.n for pair in ranking.comparisons] == [ended.done, 25, 25]


def test_one_scored_conversation_decides_nothing():
    cluster = np.repeat(np.arange(6), 100)
    scores = {"a": np.where(cluster == 0, 1.0, np.nan), "b": np.zeros(600)}
    assert decide(Look((6, 10), 6), [scores], cluster, margin=0.5) == ({}, None)
