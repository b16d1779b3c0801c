import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.scoring.statistics import difference_mean, holm, score_mean

ROWS = st.lists(st.tuples(st.sampled_from([0.0, 0.25, 1.0]), st.integers(0, 4)), min_size=1, max_size=40)


def test_equal_clusters_give_students_interval_of_their_means():
    means = np.array([0.2, 0.4, 0.5, 0.7, 0.9])
    right = np.concatenate([np.arange(100) < round(100 * mean) for mean in means]).astype(float)
    found = score_mean(right, np.arange(500), np.repeat(np.arange(5), 100))
    margin = 2.776445 * means.std(ddof=1) / 5**0.5
    assert (found.low, found.value, found.high) == pytest.approx((0.54 - margin, 0.54, 0.54 + margin))
    assert found.clusters == 5


@given(ROWS)
def test_an_interval_holds_its_value_and_never_has_zero_width(rows):
    values, cluster = map(np.array, zip(*rows, strict=True))
    found = score_mean(values, np.arange(len(values)), cluster)
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert found.high - found.low > 0.01


@given(ROWS)
def test_swapping_two_systems_mirrors_their_difference(rows):
    values, cluster = map(np.array, zip(*rows, strict=True))
    one, other = difference_mean(values - 0.25, cluster), difference_mean(0.25 - values, cluster)
    assert (one.low, one.high, one.p) == pytest.approx((-other.high, -other.low, other.p))
    assert one.high > one.low
    assert one.p >= 0.05 or not one.low < 0 < one.high


def test_repeating_the_same_answers_adds_no_certainty():
    right, questions, cluster = np.arange(40) % 3 > 0, np.arange(40), np.arange(40) % 10
    once = score_mean(right.astype(float), questions, cluster)
    often = score_mean(*(np.tile(column, 5) for column in (right.astype(float), questions, cluster)))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_three_wins_out_of_three_are_no_proof():
    assert difference_mean(np.ones(3), np.arange(3)).p > 0.05


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert holm([0.9, 0.8]) == [1, 1]


def test_a_few_large_conversations_count_as_few():
    sizes = (10, 10, 20, 20, 40, 40, 80, 160, 320, 640)  # As three or four of one size.
    cluster = np.repeat(np.arange(10), sizes)
    gaps = np.linspace(-0.3, 0.3, 10)[cluster]
    found = difference_mean(gaps, cluster)
    assert found.high - found.value == pytest.approx(4.302653 * found.error)
