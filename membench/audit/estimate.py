"""Estimates an audit's writes, searches and cost, without spending."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from membench.adapters.registry import ResolvedSystem
from membench.audit.checks.registry import BY_NAME
from membench.audit.facts import Author
from membench.audit.spec import AuditSpec
from membench.engine.planning.plan import resolve_systems
from membench.engine.process.channel import SupervisorChannel
from membench.models.spending.prices import Prices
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


@contextmanager
def resolved(spec: AuditSpec, settings: Settings) -> Iterator[dict[str, ResolvedSystem]]:
    """The systems by unique name, in the spec's order."""
    systems = resolve_systems(spec.as_run(settings), settings)
    try:
        yield systems
    finally:
        for system in systems.values():
            system.close()


def estimate(channel: SupervisorChannel, settings: Settings, spec: AuditSpec) -> list[SystemEstimate]:
    with resolved(spec, settings) as systems:
        return [estimate_system(name, system, spec, settings) for name, system in systems.items()]


def estimate_system(name: str, system: ResolvedSystem, spec: AuditSpec, settings: Settings) -> SystemEstimate:
    loads = [BY_NAME[check].workload(spec, system) for check in spec.checks]
    writes = Counter(turns for load in loads for turns in load.writes)
    counts = name, sum(writes.elements()), sum(load.searches for load in loads)
    author, prices = Author(), Prices(spec.prices)
    calls, costs = 0, []
    for turns, times in writes.items():
        sessions = author.sessions(author.small_talk(turns))
        if (expected := system.estimate(sessions, spec.answer_model or settings.answer_model)) is None:
            return SystemEstimate(*counts, None, None)
        for line in expected:
            each = max(line.calls, 1)  # Priced by the call, since a very long prompt may cost more.
            price = prices.cost(line.model, line.input_tokens // each, line.output_tokens // each)
            calls += line.calls * times
            costs.append(None if price is None else price * each * times)
    return SystemEstimate(*counts, calls, None if None in costs else sum(filter(None, costs)))
