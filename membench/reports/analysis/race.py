"""Works out and words what `--until-settled` decided and saved."""

from membench.reports.model import Saving, Scorecard
from membench.reports.wording import counted, listed, percent, points
from membench.store.plan import Race


def left_after(race: Race | None, system: str) -> int | None:
    """Return how many conversations a system had if it left while others went on, and else None."""
    if race is None or system not in race.left or (race.ending and race.had(system) == race.done):
        return None
    return race.had(system)


def saving(card: Scorecard) -> Saving | None:
    race, repeats = card.disclosure.race, card.disclosure.repeats
    if race is None:
        return None
    unasked = [case for system in card.systems for case in race.order[race.allowed(system.name) :]]
    return Saving(
        ingestions=repeats * len(unasked),
        full_ingestions=repeats * len(card.systems) * len(race.order),
        results=repeats * sum(case.questions for case in unasked),
        full_results=repeats * len(card.systems) * sum(case.questions for case in race.order),
    )


def progress(race: Race) -> str:
    return f"after {race.done:,} of {counted(len(race.order), 'conversation')}"


def coverage_reasons(race: Race | None) -> list[str]:
    if race and race.settled:
        return [f"settled {progress(race)}"]
    return [f"{counted(len(race.left), 'system')} left early"] if race and race.left else []


def saving_sentence(card: Scorecard) -> str:
    saved = card.saved
    if saved is None or not saved.ingestions:
        return "It skipped no conversation." if card.run.state == "finished" else ""
    return (
        f"Stopping saved {saved.ingestions:,} of {counted(saved.full_ingestions, 'ingestion')} "
        f"({percent(saved.ingestions / max(saved.full_ingestions, 1))}) and {saved.results:,} of "
        f"{counted(saved.full_results, 'result')}."
    )


def rule_sentence(race: Race) -> str:
    tie = f", or when those left are surely within {points(race.margin)} points" if race.margin else ""
    ends = listed([str(end) for end in race.waves])
    return (
        f"Conversations come in a seeded, stratified order, in waves that end at {ends}. "
        "After each complete wave, a contender leaves if it is surely behind another, by group-sequential "
        f"bounds that allow 5% error over all waves and pairs. The run stops when one is left{tie}."
    )


def race_warnings(card: Scorecard) -> list[str]:
    race, found = card.disclosure.race, []
    if early := [system.name for system in card.ranked_systems if system.left_after]:
        found.append(
            f"{listed(early)} left early, so the systems' own figures cover different conversations. "
            "Go by the paired differences, which cover only those that both had."
        )
    if race and race.ending == "one_left":
        found.append(
            "A run that stops at a lead tends to overstate it, so quote the interval, which allows for that. "
            "Resume the run to go on to the full one."
        )
    return found
