"""For `--until-settled`: simulated races, and data whose winner is known."""

from math import comb
from typing import NamedTuple

import numpy as np

from membench.scoring.statistics import ALPHA, difference_mean
from membench.scoring.stopping import Look, decide, plan_waves
from tests.support.samples import write_json
from tests.support.scorecards import LOCOMO_SIZES

SINGLES = (1,) * 500  # The shape of LongMemEval.


class Result(NamedTuple):
    winner: str | None
    conversations: int
    anyone_left: bool


def race(right, sizes, margin=None):
    """`right` has a row for each system, with the questions in the order of the waves."""
    waves, cluster = tuple(plan_waves(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    scores = {f"s{number}": row.astype(float) for number, row in enumerate(right)}
    for end in waves:
        look, asked = Look(waves, end, comb(len(right), 2)), sum(sizes[:end])
        so_far = {name: row[:asked] for name, row in scores.items()}
        behind, ending = decide(look, [so_far], cluster[:asked], margin=margin)
        scores = {name: row for name, row in scores.items() if name not in behind}
        if ending:
            break
    leader = max(scores, key=lambda name: so_far[name].mean())
    gaps = (so_far[leader] - so_far[name] for name in scores if name != leader)
    wins = all(look.difference(gap, cluster[:asked]).p < ALPHA for gap in gaps)
    return Result(leader if wins else None, end, len(scores) < len(right))


def draw(rng, accuracies, sizes):
    """Systems err independently. In a large conversation each also has a strength of its own."""
    means = np.array(accuracies)[:, None] * np.ones(len(sizes))
    chance = means if sizes == SINGLES else rng.beta(30 * means, 30 * (1 - means))
    return rng.random((len(accuracies), sum(sizes))) < np.repeat(chance, sizes, axis=1)


class Figures(NamedTuple):
    median: float  # Conversations ingested for the system that went furthest.
    winners: float
    right_winners: float
    anyone_left: float
    full_run: float  # How often one test of all the data puts s0 ahead of s1.


def simulate(accuracies, sizes, trials, margin=None):
    rng, results, full_run = np.random.default_rng(0), [], 0
    for _ in range(trials):
        order = sizes if sizes == SINGLES else tuple(rng.permutation(sizes).tolist())
        right = draw(rng, accuracies, order)
        results.append(race(right, order, margin))
        whole = difference_mean(1.0 * right[0] - right[1], np.repeat(np.arange(len(order)), order))
        full_run += whole.p < ALPHA and whole.value > 0
    winners, conversations, left = zip(*results, strict=True)
    named = trials - winners.count(None)
    shares = (count / trials for count in (named, winners.count("s0"), sum(left), full_run))
    return Figures(float(np.median(conversations)), *shares)


SHAPES = {"500 of one question": SINGLES, "LoCoMo's ten": LOCOMO_SIZES}


def race_data(path, cases=16, questions=5):
    """Spec fields for data on which `bm25` finds everything and `recent` only the last fact."""

    def conversation(case):
        things = [f"gadget{case}x{number}" for number in range(questions)]
        return {
            "id": f"user{case}",
            "messages": [{"role": "user", "content": f"My {each} is shade{each}."} for each in things],
            "questions": [{"question": f"What is {each}?", "answer": f"shade{each}"} for each in things],
        }

    write_json(path, {"conversations": [conversation(case) for case in range(cases)]})
    return {"benchmark": "custom", "data": str(path), "k": 1, "until_settled": True}
