import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.scoring.proportions import cohens_kappa, wilson


def test_wilson_gives_the_textbook_interval():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)


@given(st.integers(0, 500), st.integers(0, 500))
def test_wilson_has_width_and_holds_the_rate(hits, misses):
    n = max(1, hits + misses)
    low, high = wilson(hits, n)
    assert 0 <= low <= hits / n <= high <= 1
    assert low < high


def test_kappa():
    assert cohens_kappa([(1, 1)] * 20 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15) == pytest.approx(0.4)
    assert cohens_kappa([(1, 1)] * 9 + [(0, 1)]) == 0
    assert cohens_kappa([(1, 1)] * 5) is None
