"""Seeded simulations of the intervals and verdicts. `docs/method.md` quotes what `pytest -s` prints."""

import numpy as np
import pytest

from membench.reports.analysis.ranking import Ranking
from membench.scoring.statistics import data_needed, difference_mean, score_mean
from tests.support.scorecards import LOCOMO_SIZES, Simulation

pytestmark = pytest.mark.slow
SAMPLE_OF_50 = (5, 3, 5, 6, 6, 4, 5, 6, 5, 5)


def clusters(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def draw(rng, cluster, a, b):
    """Each conversation has an accuracy of its own, from Beta(a, b)."""
    return (rng.random(len(cluster)) < rng.beta(a, b, cluster.max() + 1)[cluster]).astype(float)


@pytest.mark.parametrize(
    ("sizes", "a", "b"),
    [(LOCOMO_SIZES, 21, 9), (LOCOMO_SIZES, 2100, 900), (LOCOMO_SIZES, 27, 3), (SAMPLE_OF_50, 21, 9)],
    ids=["locomo", "alike conversations", "near the ceiling", "50 questions"],
)
def test_intervals_cover_the_truth(sizes, a, b):
    rng, cluster, truth, trials = np.random.default_rng(0), clusters(sizes), a / (a + b), 4000
    covered = naive = 0
    for _ in range(trials):
        right = draw(rng, cluster, a, b)
        mean = score_mean(right, np.arange(len(right)), cluster)
        covered += mean.low <= truth <= mean.high
        naive += abs(mean.value - truth) <= 1.96 * right.std() / len(right) ** 0.5
    print(f"coverage {covered / trials:.1%}, per-question intervals {naive / trials:.1%}")
    assert covered / trials >= 0.93


@pytest.mark.parametrize("own_strengths", [True, False], ids=["own strengths", "shared difficulty"])
def test_four_equal_systems_seldom_have_a_winner(own_strengths):
    rng, simulation, trials = np.random.default_rng(0), Simulation(4), 1000
    winners = leads = 0
    for _ in range(trials):
        accuracy = rng.beta(21, 9, (4 if own_strengths else 1, 10))[:, simulation.cluster]
        ranking = Ranking(simulation.rows(rng.random((4, len(simulation.cluster))) < accuracy))
        winners += ranking.winner is not None
        leads += any(pair.verdict != "too_close" for pair in ranking.comparisons)
    print(f"a winner in {winners / trials:.1%}, any lead in {leads / trials:.1%}")
    assert winners <= leads <= 0.06 * trials


def test_a_real_lead_is_found():
    rng, simulation, trials = np.random.default_rng(0), Simulation(4), 300
    found = 0
    for _ in range(trials):
        accuracy = rng.beta(21, 9, 10)[simulation.cluster] + np.array([[0.1], [0], [0], [0]])
        found += Ranking(simulation.rows(rng.random(accuracy.shape) < accuracy)).winner == "s0"
    print(f"a lead of 10 points wins in {found / trials:.1%}")
    assert found >= 0.8 * trials


@pytest.mark.parametrize(
    ("handicap", "on_misses", "on_hits"),
    [(0, 0.6, 0), (0, 1, 0), (0.05, 0.6, 0), (0, 0.2, 0.2)],
    ids=["on most misses", "on every miss", "weaker, on most misses", "at random"],
)
def test_failing_makes_no_winner(handicap, on_misses, on_hits):
    """s0 fails, and is no better than s1. Where they are equal, naming either is a false winner."""
    rng, simulation, trials = np.random.default_rng(0), Simulation(2), 500
    false = naive = 0
    for _ in range(trials):
        accuracy = rng.beta(21, 9, 10)[simulation.cluster] - np.array([[handicap], [0]])
        right = rng.random(accuracy.shape) < accuracy
        failed = (rng.random(right.shape) < np.where(right, on_hits, on_misses)) & np.array([[True], [False]])
        ranking = Ranking(simulation.rows(right, failed))
        false += ranking.winner in (("s0",) if handicap else ("s0", "s1"))
        naive += ranking.comparisons[0].p_adjusted < 0.05
    print(f"a false winner in {false / trials:.1%}, on answered questions alone in {naive / trials:.1%}")
    assert false <= 0.05 * trials


def test_a_real_lead_survives_a_few_failures():
    rng, simulation, trials = np.random.default_rng(0), Simulation(2), 300
    found = 0
    for _ in range(trials):
        accuracy = rng.beta(21, 9, 10)[simulation.cluster] + np.array([[0.1], [0]])
        failed = rng.random(accuracy.shape) < np.array([[0.02], [0]])
        found += Ranking(simulation.rows(rng.random(accuracy.shape) < accuracy, failed)).winner == "s0"
    print(f"a lead of 10 points with 2% failures wins in {found / trials:.1%}")
    assert found >= 0.8 * trials


def test_the_data_said_to_be_needed_settles_a_gap_about_four_times_in_five():
    rng = np.random.default_rng(0)

    def gap(conversations):
        cluster = clusters([150] * conversations)
        return difference_mean(draw(rng, cluster, 22.5, 7.5) - draw(rng, cluster, 21, 9), cluster)

    as_large_as_the_truth = [mean for mean in (gap(10) for _ in range(600)) if abs(mean.value - 0.05) < 0.005]
    times = np.median([data_needed(mean, 1) for mean in as_large_as_the_truth])
    settled = np.mean([gap(round(10 * times)).p < 0.05 for _ in range(400)])
    print(f"{times:.1f} times the data settles {settled:.1%}")
    assert 0.7 <= settled <= 0.9
