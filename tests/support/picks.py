"""Simulated contests, decided by the code that words a brief."""

import numpy as np

from membench.reports.analysis.ranking import Ranking
from membench.reports.model import PhaseUsage
from membench.reports.render.brief import brief_of
from tests.support.scorecards import LOCOMO_SIZES, Simulation, report_of

SAMPLES = {60: (6,) * 10, 300: (30,) * 10, 1540: LOCOMO_SIZES}


def answers(rng, skills, questions, independence):
    """Whether each system is right. `independence` is the share of questions with luck of its own."""
    own = rng.random((len(skills), questions))
    luck = np.where(rng.random(questions) < independence, own, rng.random(questions))
    return luck < np.array(skills)[:, None]


class Contest:
    def __init__(self, db, systems, sizes):
        self._simulation = Simulation(systems, sizes)
        self._card = report_of(db, {f"s{number}": 0.7 for number in range(systems)}).card

    def card(self, right):
        ranking = Ranking(self._simulation.rows(right))
        systems = [system.model_copy(update={"latency": {}}) for system in self._card.systems]
        figures = {"headline": ranking.headline(""), "comparisons": ranking.comparisons, "systems": systems}
        return self._card.model_copy(update=figures)


def pick_rate(db, questions, *, behind, trials, independence=0.36):
    """How often a system at a tenth of the price is picked. By default, equals differ on 15%."""
    rng, contest, picked = np.random.default_rng(0), Contest(db, 2, SAMPLES[questions]), 0
    for _ in range(trials):
        card = contest.card(answers(rng, (0.7, 0.7 - behind), questions, independence))
        for system, cost in zip(card.systems, (1.0, 0.1), strict=True):
            system.usage = {"answer": PhaseUsage(cost_usd=cost, known_cost_usd=cost)}
        picked += brief_of(card).decision.pick == "s1"
    return picked / trials
