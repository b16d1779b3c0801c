"""What a run is expected to cost."""

from dataclasses import dataclass

from membench.records import Phase


@dataclass(frozen=True)
class Line:
    """None means unknown: a model without a price, or a vendor that does not show its calls."""

    system: str
    phase: Phase
    model: str | None
    calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Estimate:
    lines: list[Line]
    cases: int
    questions: dict[str, int]  # The sample, by category.
    warnings: list[str]

    @property
    def known_usd(self) -> float:
        return sum(line.cost_usd or 0.0 for line in self.lines)

    @property
    def summary(self) -> str:
        calls = sum(line.calls or 0 for line in self.lines)
        unknown = list(dict.fromkeys(line.system for line in self.lines if line.cost_usd is None))
        if not self.lines:
            return "No model calls, so no cost."
        if not unknown:
            return f"About {calls:,} model calls and ${self.known_usd:,.4f}, before any cached replies."
        priced = f"${self.known_usd:,.4f} is priced; the rest of the" if self.known_usd else "The"
        return f"About {calls:,} model calls. {priced} cost is unknown for {', '.join(unknown)}."
