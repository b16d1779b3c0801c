"""Replays the stopping rule of an `--until-settled` scorecard, and checks its rows against the waves."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from membench.outcomes.columns import Recorded
from membench.outcomes.race import plan_race, race_cases, replay
from membench.reports.model import Scorecard
from membench.store.plan import SETTLED, Race


def can_replay(card: Scorecard) -> bool:
    """Say whether the stopping rule can be replayed. A filtered export lacks rows that it went by."""
    return card.disclosure.race is not None and not card.disclosure.filtered


def contradictions(card: Scorecard) -> Iterator[str]:
    race, spec = card.disclosure.race, card.disclosure.spec or {}
    finished = card.run.state == "finished"
    asked = [spec.get("until_settled"), "--until-settled" in card.disclosure.command.split()]
    if (race is None and any(asked)) or (race is not None and not all(asked)):
        yield "disclosure.race: it disagrees with the run's settings or command about --until-settled"
    if (card.run.stop_reason == SETTLED) != bool(race and race.settled and finished):
        yield f"run.stop_reason: stated {card.run.stop_reason}, which is not how the stopping rule ended"
    if race is None or not can_replay(card):
        return
    if _planned(card, race).order != race.order:
        yield "disclosure.race.order: it is not the order that the seed gives"
        return
    yield from _in_rows(card, race)
    if finished and not race.ending:
        yield "run.state: stated finished, but the stopping rule had not ended the run"


def other_decisions(card: Scorecard, recorded: Recorded) -> Iterator[str]:
    """Yield each place where today's stopping rule decides otherwise than the scorecard states."""
    race = card.disclosure.race
    if race is None or not can_replay(card) or (planned := _planned(card, race)).order != race.order:
        return
    replayed = replay(recorded, planned, race.done).model_dump()
    for name, stated in race.model_dump().items():
        if stated != replayed[name]:
            yield f"disclosure.race.{name}: stated {stated}, but replaying the rule gives {replayed[name]}"


def _planned(card: Scorecard, race: Race) -> Race:
    margin = (card.disclosure.spec or {}).get("margin")
    return plan_race(
        race.order,
        card.disclosure.seed,
        margin if isinstance(margin, int | float) else None,
        judged=card.disclosure.reader is not None,
    )


def _in_rows(card: Scorecard, race: Race) -> Iterator[str]:
    place = {case.id: at for at, case in enumerate(race.order)}
    sizes: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for row in card.questions:
        sizes[row.system, row.repeat][row.case] += 1
    for system in card.systems:
        due = {case.id: case.questions for case in race.order[: race.allowed(system.name)]}
        if any(sizes[system.name, repeat] != due for repeat in range(card.disclosure.repeats)):
            yield f"systems[{system.name}]: its rows are not those of the first {len(due):,} conversations"
    if any(row.status in ("pending", "retrieved") and place[row.case] < race.done for row in card.questions):
        yield "disclosure.race.done: a wave was decided before it was complete"
    for case in race_cases({row.id: (row.case, row.category) for row in card.questions}.values()):
        if case.stratum != race.order[place[case.id]].stratum:
            yield f"disclosure.race.order: the stratum of {case.id} is {case.stratum}"
