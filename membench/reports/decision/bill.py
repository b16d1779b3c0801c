"""Projects a system's monthly bill from what a run measured for each message and each question."""

import math
from dataclasses import dataclass, replace

from membench.models.spending.prices import listed_window
from membench.reports import costs
from membench.reports.compare.conditions import fails_verification
from membench.reports.costs import priced_usd, searches_booked_elsewhere, settings_searched
from membench.reports.decision.assumptions import Assumptions
from membench.reports.model import PhaseUsage, Scorecard, System

_P5_TO_P95 = 3.29  # Standard deviations of a normal distribution.
_PROMPT_TOKENS = 200  # Roughly what surrounds a history: the instructions, the question and the answer.
USUAL_WINDOW = 128_000  # Tokens, for a reader whose own is not listed.


@dataclass(frozen=True)
class Line:
    """One part of a month's bill. None is unknown."""

    count: float | None  # Messages, searches, questions or stored items.
    tokens: float | None
    known_usd: float
    lacks: str | None = None  # What the rest of its cost depends on.

    @property
    def usd(self) -> float | None:
        return None if self.lacks else self.known_usd


@dataclass(frozen=True)
class History:
    """What is sent with each question, where that is a user's whole history."""

    messages: float
    tokens: float
    window: int
    measured_messages: float  # In the run's mean history.
    entered: bool  # The user gave its length, so it is not merely one month's messages.

    @property
    def overflows(self) -> bool:
        return self.tokens > self.window


@dataclass(frozen=True)
class MonthlyBill:
    writing: Line
    searching: Line
    reading: Line
    storing: Line
    fee_usd: float
    without_reading: bool  # The run had no reader, and no price stands in for one.
    error_usd: float  # Two standard errors of the reading cost, from the spread of context sizes.
    history: History | None = None

    @property
    def lines(self) -> dict[str, Line]:
        """The parts that make up the total, by name."""
        reading = {} if self.without_reading else {"reading": self.reading}
        return {"writing": self.writing, "searching": self.searching, **reading, "storing": self.storing}

    @property
    def known_usd(self) -> float:
        return self.fee_usd + sum(line.known_usd for line in self.lines.values())

    @property
    def lacks(self) -> list[str]:
        return list(dict.fromkeys(line.lacks for line in self.lines.values() if line.lacks))

    @property
    def usd(self) -> float | None:
        return None if self.lacks else self.known_usd


def bill_of(card: Scorecard, system: System, assumptions: Assumptions) -> MonthlyBill:
    """Project a system's monthly bill at list cost, so that no cache changes it."""
    plan = assumptions.plan_of(system)
    messages, questions = assumptions.users * assumptions.messages, assumptions.users * assumptions.questions
    answered: int | None = costs.answered(system)
    if card.disclosure.filtered:
        answered = None  # Its costs are the whole run's.
    written = system.written.messages if system.written else None
    usage = _usage(card, system)

    writing = _line(usage["ingest"], written, messages, messages, plan.per_message, "a price per message")
    searches = None if card.disclosure.agentic and not system.answers_itself else questions
    asking = usage[system.own_phase]
    searched = answered and answered * settings_searched(card)
    searching = _line(asking, searched, questions, searches, plan.per_search, "a price per search")

    without_reader = card.disclosure.reader is None and not system.answers_itself
    if system.answers_itself:  # Its reading is paid for under searching, and cannot be told apart from it.
        reading = Line(questions, None, 0)
    else:
        used = PhaseUsage(hidden=True) if without_reader else usage["answer"]
        reading = _reading(system, used, answered, questions, assumptions.reader_price)
    history = _history(card, system, assumptions)
    if sends_history(system):
        reading = _reading_history(system, reading, history)

    items = system.written.items if system.written else None
    stored = None if items is None or not written else messages * items / written
    storing = Line(stored, 0, (stored or 0) * (plan.per_item or 0))
    if stored is None and plan.per_item:
        storing = Line(None, 0, 0, "a count of its stored items")
    return MonthlyBill(
        writing,
        searching,
        reading,
        storing,
        fee_usd=plan.fee or 0,
        without_reading=without_reader and assumptions.reader_price is None,
        error_usd=reading.known_usd * _relative_error(system),
        history=history,
    )


def sends_history(system: System) -> bool:
    return system.adapter == "full-context"


def _history(card: Scorecard, system: System, assumptions: Assumptions) -> History | None:
    conversations = max((score.clusters for score in system.metrics.values()), default=0)
    sent, written = system.context_tokens, system.written
    if not (
        sends_history(system) and conversations and sent and sent.mean > 0 and written and written.messages
    ):
        return None
    measured = written.messages / conversations / max(card.disclosure.repeats, 1)
    messages = assumptions.messages if assumptions.history is None else assumptions.history
    model = str((card.disclosure.reader or {}).get("model", ""))
    window = assumptions.window or listed_window(model) or USUAL_WINDOW
    return History(
        messages, sent.mean * messages / measured, window, measured, assumptions.history is not None
    )


def _reading_history(system: System, measured: Line, history: History | None) -> Line:
    """Scale the reading from the run's histories to the user's, up to what the window holds."""
    if not measured.count:
        return measured
    if history is None or system.context_tokens is None or not measured.tokens:
        return Line(measured.count, None, 0, "the length of the run's histories")
    sent = min(history.tokens + _PROMPT_TOKENS, history.window)
    share = sent / (system.context_tokens.mean + _PROMPT_TOKENS)
    return replace(measured, tokens=measured.tokens * share, known_usd=measured.known_usd * share)


def _usage(card: Scorecard, system: System) -> dict[str, PhaseUsage]:
    """Return a system's usage by phase. An absent phase made no calls, unless the scorecard cannot tell."""
    unexplained = not system.usage and system.list_cost_usd != 0
    nothing_done = system.counts.selected == system.counts.error + system.counts.pending
    unseen = unexplained or nothing_done or card.run.kind == "answers"
    stated = {} if fails_verification(card) else system.usage
    absent = PhaseUsage(hidden=True) if unseen or fails_verification(card) else PhaseUsage()
    usage = {phase: stated.get(phase, absent) for phase in ("ingest", "search", "answer")}
    if searches_booked_elsewhere(card) and "ingest" in stated and system.own_phase not in stated:
        # It uses models, and the first run paid for its searches.
        usage[system.own_phase] = PhaseUsage(hidden=True)
    return usage


def _line(
    used: PhaseUsage,
    measured: int | None,
    monthly: float,
    charged: float | None,
    price: float | None,
    price_name: str,
) -> Line:
    """Scale metered calls from `measured` to `monthly` units, and add `price` for `charged` units.

    That price stands in for whatever is hidden or has no price.
    """
    if not monthly:
        return Line(0, 0, 0)
    tokens = None if used.hidden else _scaled(used.list_tokens, measured, monthly)
    metered = _scaled(priced_usd(used), measured, monthly)
    lacks = None
    if price is None and (used.hidden or used.unpriced_calls or priced_usd(used) is None):
        lacks = price_name
    elif metered is None and priced_usd(used) is not None:
        lacks = "counts that this scorecard does not hold"
    elif price and charged is None:
        lacks = "a count of the agentic reader's searches"
    return Line(charged, tokens, (metered or 0) + (price or 0) * (charged or 0), lacks)


def _reading(
    system: System, used: PhaseUsage, answered: int | None, questions: float, price: float | None
) -> Line:
    """Price the reading. Without a reader whose calls can be seen, the context's tokens stand in."""
    tokens = None if used.hidden else _scaled(used.list_tokens, answered, questions)
    if used.hidden and system.context_tokens:
        tokens = system.context_tokens.mean * questions
    metered = _line(used, answered, questions, questions, None, "the reader's price")
    if metered.lacks and price is not None and tokens is not None:
        return Line(questions, tokens, tokens * price / 1e6)
    return Line(questions, tokens, metered.known_usd, metered.lacks)


def _scaled(amount: float | None, measured: int | None, monthly: float) -> float | None:
    if not amount:
        return amount
    scaled = amount * monthly / measured if measured else math.inf
    return scaled if 0 <= scaled < math.inf else None


def _relative_error(system: System) -> float:
    sizes = system.context_tokens
    if sizes is None or sizes.mean <= 0 or sizes.n < 1:
        return 0.0
    return 2 * (sizes.p95 - sizes.p5) / _P5_TO_P95 / math.sqrt(sizes.n) / sizes.mean
