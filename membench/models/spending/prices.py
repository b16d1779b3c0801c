"""Looks up model prices, in the snapshot bundled with genai-prices or among the user's own."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from membench.model_config import is_local_program
from membench.models.names import plain_name

_MILLION = 1_000_000
# Their weights are not published, so a server on this machine can only be a gateway to them.
_HOSTED_ONLY = re.compile(
    r"(^|[/:.])(gpt-(?!oss)|chatgpt|o\d|text-embedding|claude|gemini|grok)", re.IGNORECASE
)


@dataclass(frozen=True)
class _Rate:
    """Dollars per million tokens. A prompt longer than a tier's start moves the whole call to that tier."""

    base: float
    tiers: tuple[tuple[int, float], ...] = ()

    def at(self, input_tokens: int) -> float:
        return next((price for start, price in reversed(self.tiers) if input_tokens > start), self.base)


@dataclass(frozen=True)
class _ModelPrice:
    input: _Rate
    output: _Rate
    per_call: float = 0.0
    cached_input: _Rate | None = None
    written_input: _Rate | None = None


class Prices:
    """Computes a call's cost. `overrides` gives a model's dollars per million input and output tokens."""

    def __init__(self, overrides: Mapping[str, tuple[float, float]] | None = None) -> None:
        self._overrides = {
            model: _ModelPrice(_Rate(sent), _Rate(made)) for model, (sent, made) in (overrides or {}).items()
        }

    def cost(
        self, model: str, input_tokens: int, output_tokens: int, cached: int = 0, written: int = 0
    ) -> float | None:
        """Dollars for one call, or None if the price is unknown.

        `cached` and `written` are the input tokens read from the provider's prompt cache, and written to it.
        """
        price = self._overrides.get(model) or _listed(model)
        if price is None:
            return None
        tokens = (
            (input_tokens - cached - written) * price.input.at(input_tokens)
            + cached * (price.cached_input or price.input).at(input_tokens)
            + written * (price.written_input or price.input).at(input_tokens)
            + output_tokens * price.output.at(input_tokens)
        )
        return tokens / _MILLION + price.per_call

    def priced_as(self, asked: str, served: str) -> str:
        """Choose whose price applies: the served model's, unless it has none or `asked` has the user's."""
        if served in self._overrides:
            return served
        if not served or asked in self._overrides or plain_name(served) == plain_name(asked):
            return asked
        return served if _listed(served) else asked

    def assumption(self, model: str) -> str | None:
        """Return a warning if a model on this machine is being priced as if it were hosted."""
        price = None if model in self._overrides or _HOSTED_ONLY.search(model) else _listed(model)
        if price is None or not (price.input.base or price.output.base):
            return None
        return (
            f"{model} is served from this machine, but is priced as if hosted: ${price.input.base:g} in and "
            f"${price.output.base:g} out per million tokens. If it is free, give it a price of 0 "
            f"(`--price {model}=0,0` in a terminal)."
        )


@cache
def _listed(model: str) -> _ModelPrice | None:
    if is_local_program(model):
        return None
    for name, provider in _listings(model):
        import genai_prices

        try:
            listed = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider).model_price
        except LookupError:
            continue
        if listed.input_mtok is not None:
            per_call = float(_rate(listed.requests_kcount).base) / 1000
            caching = listed.cache_read_mtok, listed.cache_write_mtok
            cached, written = (None if rate is None else _rate(rate) for rate in caching)
            return _ModelPrice(_rate(listed.input_mtok), _rate(listed.output_mtok), per_call, cached, written)
    return None


@cache
def listed_window(model: str) -> int | None:
    """Return a model's context window in tokens, or None if it is not listed."""
    import genai_prices

    for name, provider in _listings(model):
        with suppress(LookupError):
            return genai_prices.calc_price(
                genai_prices.Usage(), name, provider_id=provider
            ).model.context_window
    return None


def _listings(model: str) -> list[tuple[str, str | None]]:
    """The names and providers under which a model may be listed, likeliest first."""
    vendor, slash, name = model.partition("/")
    if slash:
        return [(model, "openrouter"), (name, vendor), (name, None)]
    if ":" in model and not model.startswith("ft:"):
        return []  # A local tag such as "deepseek-r1:8b" would match the hosted model's price.
    return [(model, None), (model, "openai")]


def _rate(listed: Any) -> _Rate:
    if hasattr(listed, "tiers"):
        return _Rate(float(listed.base), tuple((tier.start, float(tier.price)) for tier in listed.tiers))
    return _Rate(float(listed or 0))
