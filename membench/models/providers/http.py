"""Calls chat and embedding models at one endpoint: rate-limited, metered, and adapted to each model."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from membench.errors import BudgetReached, CallFailed, InputError
from membench.model_config import ModelConfig
from membench.models.providers import replies
from membench.models.providers.catalog import list_models
from membench.models.providers.cut_prompts import REMEDY, CutDetector
from membench.models.providers.protocol import Exchange, Json
from membench.models.providers.quirks import (
    IMPOSED_MAX_TOKENS,
    JSON_MODE,
    THINKING_TOKENS,
    Quirk,
    Quirks,
    adapted,
    quirk_behind,
    reply_limit,
    sets_limit,
    with_options,
    with_smaller_limit,
)
from membench.models.providers.replies import Completion
from membench.models.retries.faults import BadReply, Kind, classify
from membench.models.retries.retrier import EndpointRetrier
from membench.models.retries.waiting import raise_if_stopped
from membench.models.spending.meter import Charge, Meter, Payer
from membench.models.tokens import estimate_tokens
from membench.settings import Endpoint, EndpointRole

if TYPE_CHECKING:
    from membench.models.providers.transport import Transport

T = TypeVar("T")

_CHAT, _EMBEDDINGS = "/chat/completions", "/embeddings"
_PROBE_TEXT = "Say OK."
_PROBE_MESSAGES = [{"role": "user", "content": _PROBE_TEXT}]
_PROBE_TOKENS = 16
VARIABLES: dict[EndpointRole, str] = {
    "answer": "OPENAI_API_KEY and OPENAI_BASE_URL",
    "judge": "OPENAI_API_KEY and OPENAI_BASE_URL, or JUDGE_API_KEY and JUDGE_BASE_URL",
    "embedding": "OPENAI_API_KEY and OPENAI_BASE_URL, or EMBEDDING_API_KEY and EMBEDDING_BASE_URL",
}


class HttpProvider:
    def __init__(
        self,
        endpoint: Endpoint,
        retrier: EndpointRetrier,
        meter: Meter,
        config: ModelConfig,
        timeout_s: float,
        stop: threading.Event,
    ) -> None:
        self.endpoint, self.quirks = endpoint, Quirks()
        self.options_for = config.options_for
        self._checked = False
        self._cut_detectors: dict[str, CutDetector] = {}
        self._retrier, self._meter, self._timeout_s, self._stop = retrier, meter, timeout_s, stop
        self._transport: Transport | None = None
        self._connecting = threading.Lock()

    def transport(self) -> "Transport":
        with self._connecting:
            if self._transport is None:
                from membench.models.providers.transport import Transport

                self._transport = Transport(self.endpoint, self._timeout_s)
            return self._transport

    def close(self) -> None:
        with self._connecting:
            if self._transport:
                self._transport.close()

    def check(self, model: str, role: EndpointRole) -> None:
        if not self._checked:
            try:
                list_models(self.endpoint, self._timeout_s)
            except InputError as error:
                raise InputError(f"{error} Check {VARIABLES[role]}.") from None
            self._checked = True

    def adaptations(self) -> list[str]:
        cutting = [model for model, detector in list(self._cut_detectors.items()) if detector.cut_at]
        cuts = [f"{model} cut long prompts, and those calls failed. {REMEDY}" for model in cutting]
        return [*self.quirks.sentences(), *cuts]

    def complete(self, payer: Payer, model: str, prompt: str, max_tokens: int) -> Exchange[Completion]:
        """Send one prompt. A model that runs out of tokens while it thinks is asked again with more."""
        request = {"model": model, "messages": [{"role": "user", "content": prompt}], "temperature": 0}
        roomy = {**request, "max_tokens": max_tokens + THINKING_TOKENS}
        if Quirk.THINKS in self.quirks.of(model) or sets_limit(self.options_for(model)):
            return self.chat(payer, roomy)
        first = self.chat(payer, {**request, "max_tokens": max_tokens})
        if not first.result.truncated or (first.result.text and not first.result.thought):
            return first
        second = self.chat(payer, roomy)
        self.quirks.add(model, [Quirk.THINKS])
        costs = first.charge.cost_usd, second.charge.cost_usd
        both = replace(
            second.charge,
            input_tokens=first.charge.input_tokens + second.charge.input_tokens,
            output_tokens=first.charge.output_tokens + second.charge.output_tokens,
            cost_usd=None if costs[0] is None or costs[1] is None else costs[0] + costs[1],
        )
        return replace(second, charge=both)

    def chat(self, payer: Payer, request: Json) -> Exchange[Completion]:
        request = with_options(request, self.options_for(request["model"]))
        exchange = self._adapted_chat(payer, request)
        model, counted = request["model"], replies.read_usage(exchange.body)[0]
        messages = request.get("messages")
        if counted and isinstance(messages, list) and messages and all(isinstance(m, dict) for m in messages):
            detector = self._cut_detectors.get(model) or self._cut_detectors.setdefault(
                model, CutDetector(model)
            )
            count = partial(self._count_prompt, replace(payer, probing=True))
            ollama = exchange.body.get("system_fingerprint") == "fp_ollama"
            detector.check(request, _estimate_input(request), counted, count, payer.clock, ollama=ollama)
        if Quirk.NO_JSON_MODE in self.quirks.of(model) and request.get("response_format") == JSON_MODE:
            replies.remove_code_fence(exchange.body)
        return exchange

    def _count_prompt(self, payer: Payer, request: Json) -> int | None:
        try:
            return replies.read_usage(self._adapted_chat(payer, request).body)[0]
        except CallFailed:  # A server that refuses a longer prompt does not cut prompts.
            return None

    def _adapted_chat(self, payer: Payer, request: Json) -> Exchange[Completion]:
        model = request["model"]
        quirks = self.quirks.of(model)
        if reply_limit(request) is None and self._meter.is_capped(model):
            request = {**request, "max_tokens": IMPOSED_MAX_TOKENS}
            quirks |= {Quirk.BOUNDED}
        trivial = with_options({"model": model, "messages": _PROBE_MESSAGES}, self.options_for(model))
        trivial["max_tokens"] = _PROBE_TOKENS
        while True:
            body = adapted(request, quirks)
            if Quirk.NO_LIMIT in quirks and self._meter.is_capped(model):
                raise BudgetReached(f"{model} takes no limit on its replies, so no budget can hold it.")
            try:
                exchange = self._call(payer, _CHAT, body, adapted(trivial, quirks), replies.read_completion)
            except CallFailed as failure:
                fault = classify(failure)
                if smaller := with_smaller_limit(request, fault):
                    request = smaller
                    quirks |= {Quirk.SMALLER_LIMIT}
                elif quirk := quirk_behind(fault, body):
                    quirks |= {quirk}
                else:
                    raise
            else:
                self.quirks.add(model, quirks)  # Only now is a guessed quirk known to be real.
                return exchange

    def embed(self, payer: Payer, request: Json) -> Exchange[list[list[float]]]:
        """Embed `request["input"]`, which is a list of texts or of token lists."""
        probe, count = {"model": request["model"], "input": [_PROBE_TEXT]}, len(request["input"])
        return self._call(payer, _EMBEDDINGS, request, probe, lambda body: replies.read_vectors(body, count))

    def _call(
        self, payer: Payer, path: str, request: Json, probe: Json, read: Callable[[Json], T]
    ) -> Exchange[T]:
        read_probe = replies.read_completion if path == _CHAT else lambda body: replies.read_vectors(body, 1)
        return self._retrier.call(
            lambda: self._attempt(payer, path, request, read),
            payer.clock,
            model=request["model"],
            probe=lambda: self._attempt(replace(payer, probing=True), path, probe, read_probe),
        )

    def _attempt(self, payer: Payer, path: str, request: Json, read: Callable[[Json], T]) -> Exchange[T]:
        with payer.clock:
            transport = self.transport()
        payload = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        with self._meter.attempt(payer, request["model"], len(payload), reply_limit(request) or 0) as charge:
            raise_if_stopped(self._stop)
            began = time.perf_counter()
            try:
                body = transport.post(path, payload)
            except BaseException as error:  # Ctrl-C too may leave a call that the server bills.
                fault = classify(error)
                if fault.kind is Kind.OUT_OF_TOKENS and path == _CHAT:
                    charge.record(_estimate_input(request), reply_limit(request) or 0, estimated=True)
                    body = replies.cut_off_reply(request["model"])
                    return Exchange(read(body), body, charge, time.perf_counter() - began)
                if isinstance(error, BadReply) or not (fault.status or fault.kind is Kind.UNREACHABLE):
                    charge.record(_estimate_input(request), 0, estimated=True, lost=True)
                raise
            seconds = time.perf_counter() - began
            failure = replies.error_in(body)
            if not failure or body.get("usage"):
                _record_usage(charge, request, body)
            if failure:
                raise failure
            return Exchange(read(body), body, charge, seconds)


def _record_usage(charge: Charge, request: Json, body: Json) -> None:
    sent, made = replies.read_usage(body)
    charge.record(
        _estimate_input(request) if sent is None else sent,
        replies.estimate_output(body) if made is None else made,
        estimated=sent is None or made is None,
    )
    charge.discounted_tokens = min(replies.read_cached_tokens(body), charge.input_tokens)
    charge.written_tokens = min(
        replies.read_written_tokens(body), charge.input_tokens - charge.discounted_tokens
    )
    charge.served = replies.read_model(body)


def _estimate_input(request: Json) -> int:
    def tokens(value: Any) -> int:
        if isinstance(value, dict):
            return sum(tokens(inner) for name, inner in value.items() if name != "role")
        if isinstance(value, list):
            return sum(map(tokens, value))
        return estimate_tokens(value) if isinstance(value, str) else int(value is not None)

    return tokens([request.get(name) for name in ("messages", "tools", "input")])
