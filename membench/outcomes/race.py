"""Applies the stopping rule to a run's rows. The engine decides with it, and `verify` replays it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import comb

import numpy as np

from membench.benchmarks.sampling import stratified_order
from membench.outcomes.by_question import failures_as_misses, question_clusters, question_means
from membench.outcomes.columns import ABSENT, Recorded, encode
from membench.outcomes.rows import settle
from membench.scoring.metrics import metric
from membench.scoring.statistics import Array
from membench.scoring.stopping import Look, decide, plan_waves
from membench.store.plan import Departure, Race, RaceCase


def race_cases(questions: Iterable[tuple[str, str]]) -> list[RaceCase]:
    """Describe each conversation for the stopping rule, given each question's case and category."""
    categories: dict[str, Counter[str]] = defaultdict(Counter)
    for case, category in questions:
        categories[case][category] += 1
    return [
        RaceCase(id=case, stratum=max(sorted(counts), key=counts.__getitem__), questions=counts.total())
        for case, counts in categories.items()
    ]


def plan_race(cases: Iterable[RaceCase], seed: int, margin_points: float | None, *, judged: bool) -> Race:
    by_id = {case.id: case for case in cases}
    ids = stratified_order(((case.id, case.stratum) for case in by_id.values()), seed, "wave")
    order = [by_id[each] for each in ids]
    margin = margin_points and margin_points / 100
    return Race(order=order, waves=plan_waves([c.questions for c in order]), margin=margin, judged=judged)


def question_places(recorded: Recorded, race: Race) -> Array:
    """Return, for each of `recorded.questions`, the place of its conversation in the race's order."""
    return encode((question.case for question in recorded.questions), [case.id for case in race.order])


def after_next_wave(recorded: Recorded, race: Race) -> Race:
    """Apply the stopping rule after the next wave, and return the race as it then stands.

    Only the first judging pass counts, without overrides, so that nothing later changes a decision.
    """
    end = race.next_end
    so_far = recorded.take(np.flatnonzero(question_places(recorded, race)[recorded["question"]] < end))
    rows = settle(
        replace(
            so_far,
            columns=so_far.columns | {"override": np.full(len(so_far), ABSENT)},
            passes={n: judged for n, judged in so_far.passes.items() if n == 1 and race.judged},
        )
    )
    contenders = [system.name for system in recorded.systems if system.role == "contender"]
    sign = -1 if metric(rows.headline).lower_is_better else 1
    scorings = [rows.metrics[rows.headline], *([failures_as_misses(rows)] if rows.at_fault.any() else [])]
    means = [question_means(rows, sign * scores) for scores in scorings]
    behind, ending = decide(
        Look(tuple(race.waves), end, comb(len(contenders), 2)),
        [{name: each[name] for name in contenders if name not in race.left} for each in means],
        question_clusters(rows),
        {recorded.systems[at].name for at in np.unique(so_far["system"][rows.leaked]).tolist()},
        race.margin,
    )
    left = race.left | {name: Departure(after=end, behind=ahead) for name, ahead in behind.items()}
    return race.model_copy(update={"done": end, "left": left, "ending": ending})


def replay(recorded: Recorded, planned: Race, conversations: int) -> Race:
    """Apply the stopping rule from the start, wave by wave, up to this many conversations."""
    race = planned
    while not race.ending and race.next_end <= conversations:
        race = after_next_wave(recorded, race)
    return race
