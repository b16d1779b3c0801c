"""Works out how much of a benchmark a run covers, and why it covers no more."""

from collections.abc import Sequence

from membench.reports.analysis.race import coverage_reasons
from membench.reports.model import Counts, Coverage, Disclosure
from membench.reports.wording import counted
from membench.store.plan import RunPlan

_UNSETTLED = {"error": "error", "unjudged": "unjudged answer", "pending": "pending question"}


def coverage(
    plan: Disclosure | RunPlan, state: str, counts: Sequence[Counts], *, recording: bool
) -> tuple[Coverage, list[str]]:
    reasons = [*plan.narrowed, *coverage_reasons(plan.race)]
    if plan.dataset.differs_from_pin:
        reasons.append("the data differs from the benchmark's pinned file")
    if state != "finished":
        reasons.append(f"the run is not finished ({state})")
    for outcome, noun in _UNSETTLED.items():
        if total := sum(getattr(each, outcome) for each in counts):
            reasons.append(counted(total, noun))
    if recording:
        return "recording", ["an example with model-written replies, which ranks nothing", *reasons]
    if plan.smoke:
        return "smoke", ["the bundled demo shows that things work, not which system is best", *reasons]
    return ("partial" if reasons else "complete"), reasons
