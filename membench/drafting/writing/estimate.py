"""Says where excerpts will go and what they will cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from membench.drafting.spec import DraftSpec
from membench.drafting.writing.checks import reader_prompt
from membench.drafting.writing.excerpts import SourceExcerpt
from membench.drafting.writing.later import LATER_TOKENS
from membench.drafting.writing.prompt import writer_prompt
from membench.jobs.spending import over_cap_warnings
from membench.model_config import is_local_program
from membench.models.spending.meter import shown_model
from membench.models.spending.prices import Prices
from membench.models.tokens import estimate_tokens
from membench.redaction import mask_embedded
from membench.scoring.prompts import JUDGE_PROMPTS
from membench.settings import Settings

# Write; answer from the evidence, and judge; answer with no memory, and judge; check the later history.
_CALLS_PER_TRY = 6
_REPLY_TOKENS = 40


@dataclass(frozen=True)
class DraftEstimate:
    """The calls and cost of a draft, each as a range.

    The low end assumes that every question is kept and needs no judge, and the high end that every excerpt is
    tried.
    """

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
    """Say where the excerpts will go, in a sentence to show before anything is sent."""
    sent = f"Excerpts of the logs, {'redacted' if redact else 'not redacted'}, will be sent to"
    if is_local_program(model):
        return f"{sent} the program {shown_model(model)}, which may pass them on."
    endpoint = settings.endpoint("answer")
    where = "on this machine" if endpoint.on_loopback else "outside this machine"
    return f"{sent} {model} at {mask_embedded(endpoint.base_url)}, {where}."


def estimate(
    spec: DraftSpec, model: str, settings: Settings, excerpts: Sequence[SourceExcerpt]
) -> DraftEstimate:
    prices = Prices(spec.prices)
    judging = estimate_tokens(JUDGE_PROMPTS["default"]) + 2 * _REPLY_TOKENS

    def cost(excerpt: SourceExcerpt, judgments: int, later_tokens: int) -> float:
        shown = excerpt.turns if excerpt.category == "unanswerable" else excerpt.turns[:2]
        prompts = (writer_prompt(excerpt), reader_prompt("", shown, None), reader_prompt("", (), None))
        sizes = (*map(estimate_tokens, prompts), *[judging] * judgments, later_tokens)
        return sum(prices.cost(model, size, _REPLY_TOKENS) or 0.0 for size in sizes if size)

    fewest = min(spec.wanted_from_model, len(excerpts))
    # No judgment may be needed, and a question with no answer is answered only once.
    least_calls = sum(2 if excerpt.category == "unanswerable" else 3 for excerpt in excerpts[:fewest])
    priced = prices.cost(model, 1, 1) is not None
    least_usd = sum(cost(excerpt, 0, 0) for excerpt in excerpts[:fewest])
    most_usd = sum(cost(excerpt, 2, LATER_TOKENS + judging) for excerpt in excerpts)
    warnings = over_cap_warnings(spec, least_usd)
    if spec.cap_usd is not None and least_usd <= spec.cap_usd < most_usd:
        warnings.append(
            f"The estimate's upper end is above the budget of ${spec.cap_usd:g}, "
            "so the work may pause if many questions are dropped."
        )
    if settings.endpoint("answer").on_loopback and (assumed := prices.assumption(model)):
        warnings.append(assumed)
    if fewest < spec.wanted_from_model:
        warnings.append(f"The logs are short: they allow at most {fewest:,} model-written questions.")
    return DraftEstimate(
        destination(model, settings, redact=spec.redact),
        (least_calls, len(excerpts) * _CALLS_PER_TRY),
        (least_usd, most_usd) if priced else None,
        warnings,
    )
