"""Checks and plans an `--until-settled` run."""

from collections.abc import Mapping

from membench.adapters.registry import ResolvedSystem
from membench.benchmarks.sampling import Selection
from membench.errors import InputError
from membench.outcomes.race import plan_race, race_cases
from membench.scoring.stopping import FEWEST_CONVERSATIONS, FEWEST_QUESTIONS
from membench.spec import RunSpec
from membench.store.plan import Race


def check_race(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> None:
    if not spec.until_settled:
        if spec.margin is not None:
            raise InputError("--margin says when --until-settled may stop at a tie. Add --until-settled.")
    elif sum(system.traits.role == "contender" for system in systems.values()) < 2:
        raise InputError(
            "--until-settled needs two or more contenders to decide between. Controls never win."
        )
    elif spec.sweep_k or spec.sweep_context_tokens:
        raise InputError(
            "--until-settled cannot go with a sweep, whose runs would each stop at another wave."
        )
    elif spec.resample and spec.repeats > 1:
        raise InputError(
            "--until-settled cannot go with --resample, since each repeat of a wave needs the same questions."
        )


def race_for(spec: RunSpec, selection: Selection) -> Race | None:
    if not spec.until_settled:
        return None
    cases = race_cases((ref.case, ref.category) for ref in selection.questions)
    return plan_race(cases, spec.seed, spec.margin, judged=spec.judge is not None)


def race_warnings(race: Race | None) -> list[str]:
    if race is None or len(race.waves) > 1:
        return []
    return [
        "--until-settled can save nothing here: its first wave takes all the data, since it needs at least "
        f"{FEWEST_CONVERSATIONS} conversations and {FEWEST_QUESTIONS} questions."
    ]
