"""Estimates the writes, searches and cost of an audit or of the doctor's checks, without spending."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from membench.adapters.registry import ResolvedSystem
from membench.audit.checks.registry import BY_NAME
from membench.audit.facts import Author
from membench.audit.spec import AuditSpec, ProbeSpec
from membench.engine.planning.plan import resolve_systems
from membench.engine.planning.spending import check_options_of_systems
from membench.jobs.context import JobContext
from membench.jobs.spending import over_cap_warnings, require_prices
from membench.models.spending.prices import Prices
from membench.records import Session
from membench.reports.wording import dollars
from membench.settings import Settings


@dataclass(frozen=True)
class SystemEstimate:
    """None means unknown: an unpriced model, or a vendor's hidden calls."""

    name: str
    turns: int
    searches: int
    model_calls: int | None  # For the writes.
    cost_usd: float | None
    priced_usd: float = 0.0  # The part of the cost that has a price, which is what a cap counts.

    def __str__(self) -> str:
        work = f"{self.name}: up to {self.turns:,} messages written and about {self.searches:,} searches."
        if self.model_calls is None:
            return f"{work} What it spends outside membench is unknown, and no budget can cap it."
        if not self.model_calls:
            return f"{work} No model calls to write."
        price = (
            "an unknown price, which no budget can cap" if self.cost_usd is None else dollars(self.cost_usd)
        )
        return f"{work} Writing takes about {self.model_calls:,} model calls, at {price}."


@dataclass(frozen=True)
class Estimate:
    systems: list[SystemEstimate]
    warnings: list[str]

    @classmethod
    def under_cap_of(cls, spec: ProbeSpec, systems: list[SystemEstimate]) -> "Estimate":
        return cls(systems, over_cap_warnings(spec, sum(system.priced_usd for system in systems)))


@contextmanager
def resolved(spec: ProbeSpec, settings: Settings) -> Iterator[dict[str, ResolvedSystem]]:
    """The systems by unique name, in the spec's order."""
    systems = resolve_systems(spec.adapters, settings)
    try:
        check_options_of_systems(
            spec.model_options, systems.values(), spec.answer_model or settings.answer_model
        )
        yield systems
    finally:
        for system in systems.values():
            system.close()


def estimate(job: JobContext, settings: Settings, spec: AuditSpec) -> Estimate:
    with resolved(spec, settings) as systems:
        return estimate_checks(systems, spec, settings)


def estimate_checks(systems: Mapping[str, ResolvedSystem], spec: AuditSpec, settings: Settings) -> Estimate:
    author, estimates = Author(), []
    for name, system in systems.items():
        loads = [BY_NAME[check].workload(spec, system) for check in spec.checks]
        sizes = Counter(turns for load in loads for turns in load.writes)
        writes = [(author.sessions(author.small_talk(turns)), times) for turns, times in sizes.items()]
        searches = sum(load.searches for load in loads)
        estimates.append(estimate_system(name, system, writes, searches, spec, settings))
    return Estimate.under_cap_of(spec, estimates)


def estimate_system(
    name: str,
    system: ResolvedSystem,
    writes: Sequence[tuple[list[Session], int]],
    searches: int,
    spec: ProbeSpec,
    settings: Settings,
) -> SystemEstimate:
    """`writes` has each history, and how often it is written. A budget that cannot be kept is refused."""
    turns = sum(len(session["turns"]) * times for sessions, times in writes for session in sessions)
    prices, calls, costs = Prices(spec.prices), 0, []
    for sessions, times in writes:
        if (expected := system.estimate(sessions, spec.answer_model or settings.answer_model)) is None:
            return SystemEstimate(name, turns, searches, None, None)
        require_prices(spec, (line.model for line in expected))
        for line in expected:
            each = max(line.calls, 1)  # Priced by the call, since a very long prompt may cost more.
            price = prices.cost(line.model, line.input_tokens // each, line.output_tokens // each)
            calls += line.calls * times
            costs.append(None if price is None else price * each * times)
    priced = sum(filter(None, costs))
    return SystemEstimate(name, turns, searches, calls, None if None in costs else priced, priced)
