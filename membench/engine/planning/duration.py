"""Estimates how long a run will take, from the times of this home's earlier runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from membench.spec import RunSpec
from membench.store.plan import RunPlan, SystemPlan
from membench.store.timings import Timing

_MOST_CLIMBED = 128  # The most requests that `--workers 0` sends to an endpoint at once.
_OWN_CPU_S = 0.009  # For each question, which no number of workers shortens. See docs/performance.md.
_SAME_READER = ("model", "endpoint", "mode", "style")


@dataclass(frozen=True)
class SystemWorkload:
    """What one system has to do."""

    system: SystemPlan
    history_tokens: float  # Over all ingestions.
    questions: int
    judge_calls: float
    ingests_with_a_model: bool
    instant: bool  # A control or a keyword search, whose time counts as none until it is measured.


def duration_sentence(
    spec: RunSpec, plan: RunPlan, work: Sequence[SystemWorkload], earlier: Sequence[Timing]
) -> str:
    times = {one.system.name: _seconds(one, plan, earlier) for one in work}
    if unknown := [name for name, seconds in times.items() if seconds is None]:
        return (
            f"The duration is unknown: no recent run here timed {', '.join(unknown)} with these options "
            "and models. Start with a short run to find out."
        )
    ingesting, searching, calling = zip(*filter(None, times.values()), strict=True)
    workers, questions = max(plan.workers, 1), sum(one.questions for one in work)
    # A case is ingested by one worker, so a few long cases leave the others idle.
    ingestion = max(sum(ingesting) / workers, max(ingesting) / max(plan.ingestions, 1))
    fixed = ingestion + sum(searching) / min(workers, questions)
    shortest, longest = (
        _rounded(fixed + max(sum(calling) / min(at_once, questions), _OWN_CPU_S * questions))
        for at_once in (spec.workers or max(_MOST_CLIMBED, workers), workers)
    )
    span = longest if shortest == longest else f"{shortest} to {longest}, as the endpoint keeps up"
    return f"Duration, by earlier runs here and before rate limits or cached replies: {span}."


def _seconds(
    work: SystemWorkload, plan: RunPlan, earlier: Sequence[Timing]
) -> tuple[float, float, float] | None:
    """Estimate a system's seconds of ingestion, of search and of model calls, or None if never timed."""
    system = work.system
    same = [one for one in earlier if (one.adapter, one.options) == (system.adapter, system.options)]
    read_alike = [one for one in earlier if _reader(one.reader) == _reader(plan.reader)]
    both = [one for one in same if one in read_alike]
    own = both if work.ingests_with_a_model or system.answers_itself else same
    untimed = [0.0] * work.instant
    per_token = _first([*(one.ingest_s_per_token for one in own), *untimed]) if work.history_tokens else 0.0
    search = _first([*(one.answer_s if system.answers_itself else one.search_s for one in own), *untimed])
    call = _first(one.answer_s for one in [*both, *read_alike] if not one.answers_itself)
    # A judge's calls are not timed, so each counts as one of the reader's.
    calls = work.judge_calls + work.questions * bool(plan.reader and not system.answers_itself)
    if per_token is None or search is None or (calls and call is None):
        return None
    return per_token * work.history_tokens, search * work.questions, (call or 0.0) * calls


def _reader(disclosed: dict[str, object] | None) -> list[object] | None:
    return [disclosed.get(name) for name in _SAME_READER] if disclosed else None


def _first(times: Iterable[float | None]) -> float | None:
    return next((seconds for seconds in times if seconds is not None), None)


def _rounded(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    count, unit = (round(seconds / 60), "minute") if seconds < 7200 else (round(seconds / 3600), "hour")
    return f"about {count:,} {unit}{'s' * (count > 1)}"
