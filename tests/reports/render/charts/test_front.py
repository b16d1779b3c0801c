import pytest

from membench.reports.render.charts.trade_offs import trade_offs
from tests.support.scorecards import card_of


@pytest.mark.parametrize(
    ("systems", "trick", "front"),
    [
        (["sound", "cheat"], {"status": "error"}, "sound"),
        (["sound", "cheat"], {"right": True, "leaks": 1}, "sound"),
        (["cheat"], {"right": True, "leaks": 1}, "none"),
    ],
)
def test_neither_failing_nor_leaking_earns_a_place_on_the_pareto_front(db, systems, trick, front):
    """`cheat` is the dearer and slower of the two, and scores 100% on what it answers."""

    def result(system, repeat, index):
        return trick if system == "cheat" and index >= 15 else {"right": index < 20}

    card = card_of(db, dict.fromkeys(systems, 0), result=result)
    assert f"on both axes: {front}." in trade_offs(card)[0].note
