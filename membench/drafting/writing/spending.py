"""Says where excerpts will go and what they will cost, and opens the metered client under the budget."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from membench.drafting.spec import DraftSpec
from membench.drafting.writing.checks import reader_prompt
from membench.drafting.writing.excerpts import SourceExcerpt
from membench.drafting.writing.prompt import writer_prompt
from membench.errors import InputError
from membench.models.cache.storage import SqliteCache
from membench.models.gateway import Gateway
from membench.models.interface import Models
from membench.models.spending.budget import durable_budget
from membench.models.spending.meter import shown_model
from membench.models.spending.prices import Prices
from membench.models.tokens import estimate_tokens
from membench.records import Usage
from membench.redaction import mask_embedded
from membench.scoring.prompts import JUDGE_PROMPTS
from membench.settings import Settings
from membench.spec import RunSpec, is_local_program

_CALLS_PER_TRY = 5  # Write; answer from the evidence, and judge; answer with no memory, and judge.
_REPLY_TOKENS = 40


@dataclass(frozen=True)
class DraftEstimate:
    """The first figure of a pair holds if every question is kept, the second if every excerpt is tried."""

    destination: str
    calls: tuple[int, int]
    cost_usd: tuple[float, float] | None  # None when the price is unknown.
    warnings: list[str]

    @property
    def summary(self) -> str:
        cost = "at an unknown price"
        if self.cost_usd:
            cost = "for about ${:,.4f} to ${:,.4f}".format(*self.cost_usd)
        return f"Estimate: about {self.calls[0]:,} to {self.calls[1]:,} model calls, {cost}."


def destination(model: str, settings: Settings, *, redact: bool) -> str:
    """A sentence to show before anything is sent."""
    sent = f"Excerpts of the logs, {'redacted' if redact else 'not redacted'}, will be sent to"
    if is_local_program(model):
        return f"{sent} the program {shown_model(model)}, which may pass them on."
    endpoint = settings.endpoint("answer")
    where = "on this machine" if endpoint.on_loopback else "outside this machine"
    return f"{sent} {model} at {mask_embedded(endpoint.base_url)}, {where}."


def estimate(
    spec: DraftSpec, model: str, settings: Settings, excerpts: Sequence[SourceExcerpt]
) -> DraftEstimate:
    prices = Prices(_run_spec(spec).prices)
    judging = estimate_tokens(JUDGE_PROMPTS["default"]) + 2 * _REPLY_TOKENS

    def cost(excerpt: SourceExcerpt) -> float:
        shown = excerpt.turns if excerpt.category == "unanswerable" else excerpt.turns[:2]
        prompts = (writer_prompt(excerpt), reader_prompt("", shown, None), reader_prompt("", (), None))
        sizes = (*map(estimate_tokens, prompts), judging, judging)
        return sum(prices.cost(model, size, _REPLY_TOKENS) or 0.0 for size in sizes)

    costs, fewest = list(map(cost, excerpts)), min(spec.wanted_from_model, len(excerpts))
    priced = prices.cost(model, 1, 1) is not None
    warnings = []
    if spec.budget is not None and not priced:
        warnings.append(
            f"The budget cannot be enforced for {shown_model(model)}: its price is unknown. "
            "Set one with --price."
        )
    if settings.endpoint("answer").on_loopback and (assumed := prices.assumption(model)):
        warnings.append(assumed)
    if fewest < spec.wanted_from_model:
        warnings.append(f"The logs are short: they allow at most {fewest:,} model-written questions.")
    return DraftEstimate(
        destination(model, settings, redact=spec.redact),
        (fewest * (_CALLS_PER_TRY - 2), len(excerpts) * _CALLS_PER_TRY),
        (sum(costs[:fewest]), sum(costs)) if priced else None,
        warnings,
    )


@contextmanager
def metered_client(
    spec: DraftSpec, model: str, settings: Settings, stop: threading.Event, on_usage: Callable[[Usage], None]
) -> Iterator[Models]:
    """The budget covers every go at one output file, until one of them finishes."""
    job = hashlib.sha256(bytes(spec.output.resolve())).hexdigest()[:16]
    ledger_path = settings.home / "budgets" / f"draft-{job}"
    with ExitStack() as stack:
        ledger = None
        if spec.budget is not None:
            try:
                ledger_path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot record the budget in {ledger_path.parent}: {error}.") from None
            ledger = stack.enter_context(durable_budget(ledger_path, spec.budget))
        cache = stack.enter_context(closing(SqliteCache(settings.home / "cache.db")))
        gateway = Gateway(settings, _run_spec(spec), on_usage=on_usage, stop=stop, ledger=ledger, cache=cache)
        stack.enter_context(gateway).check(model)
        yield gateway.client("draft", phase="answer")
    ledger_path.unlink(missing_ok=True)


def _run_spec(spec: DraftSpec) -> RunSpec:
    """The gateway takes its prices and secrets from a run's spec."""
    return RunSpec(benchmark="custom", adapters=["no-memory"], answer_model=spec.model, prices=spec.prices)
