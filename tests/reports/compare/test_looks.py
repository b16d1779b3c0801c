"""Extending a run until a lead appears is repeated testing, and the verdict allows for it."""

import numpy as np

from membench.scoring.statistics import ALPHA, difference_mean
from membench.scoring.stopping import difference_at, level_at
from tests.support.scorecards import differences_in, document_of, report_of


def slight_lead(system, repeat, index):
    return {"right": index >= 22 or (system == "a") == (index < 17)}


def test_a_slight_lead_wins_a_first_look_but_not_a_third_and_the_looks_cannot_be_hidden(db):
    def report(**plan):
        return report_of(db, {"a": 0, "b": 0}, questions=100, cases=100, result=slight_lead, plan=plan)

    steps = [
        {"of": "r1", "at": "2026-01-01", "questions": sizes, "conversations": sizes}
        for sizes in ((20, 50), (50, 100))
    ]
    first, third = report(), report(looks=3, extensions=steps)
    assert (first.card.headline.winner, third.card.headline.winner) == ("a", None)
    document = document_of(third)
    assert differences_in(document) == []
    document["disclosure"]["looks"] = 1
    assert "disclosure.looks: stated 1, but its extensions make 3" in differences_in(document)


def test_extensions_add_little_to_the_chance_of_a_false_lead():
    assert sum(map(level_at, range(2, 1000))) < ALPHA
    random, sizes = np.random.default_rng(0), (50, 100, 200, 400, 800)
    naive = allowed = 0
    for _ in range(300):
        gaps = random.choice([-1.0, 0.0, 1.0], sizes[-1], p=[0.15, 0.7, 0.15])
        samples = [(gaps[:n], np.arange(n)) for n in sizes]
        naive += any(difference_mean(*each).p < ALPHA for each in samples)
        allowed += any(difference_at(look, *each).p < ALPHA for look, each in enumerate(samples, 1))
    assert allowed <= 0.08 * 300 < naive
