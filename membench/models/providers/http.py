"""Chat and embedding calls to one endpoint: gated, metered, and adapted to what each model takes."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from membench.errors import BudgetReached, CallFailed
from membench.models.providers import replies
from membench.models.providers.quirks import (
    IMPOSED_MAX_TOKENS,
    Quirk,
    Quirks,
    adapted,
    quirk_behind,
    reply_limit,
)
from membench.models.retries.faults import BadReply, Kind, classify
from membench.models.retries.gate import EndpointGate
from membench.models.retries.waiting import raise_if_stopped
from membench.models.spending.meter import Bill, Meter, Payer
from membench.models.tokens import estimate_tokens
from membench.settings import Endpoint

if TYPE_CHECKING:
    from membench.models.providers.transport import Transport

T = TypeVar("T")
Json = dict[str, Any]

_CHAT, _EMBEDDINGS = "/chat/completions", "/embeddings"
_PROBE_TEXT = "Say OK."
_PROBE_TOKENS = 16


@dataclass(frozen=True)
class Exchange(Generic[T]):
    """One successful attempt."""

    result: T
    body: Json
    bill: Bill
    seconds: float


class Service:
    def __init__(
        self, endpoint: Endpoint, gate: EndpointGate, meter: Meter, timeout_s: float, stop: threading.Event
    ) -> None:
        self.endpoint = endpoint
        self.quirks = Quirks()
        self._gate, self._meter, self._timeout_s, self._stop = gate, meter, timeout_s, stop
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

    def chat(self, payer: Payer, request: Json) -> Exchange[replies.Completion]:
        model = request["model"]
        quirks = self.quirks.of(model)
        if reply_limit(request) is None and self._meter.is_capped(model):
            request = {**request, "max_tokens": IMPOSED_MAX_TOKENS}
            quirks |= {Quirk.BOUNDED}
        trivial = {"model": model, "messages": user_message(_PROBE_TEXT), "max_tokens": _PROBE_TOKENS}
        while True:
            body = adapted(request, quirks)
            if Quirk.NO_LIMIT in quirks and self._meter.is_capped(model):
                raise BudgetReached(f"{model} takes no limit on its replies, so no budget can hold it.")
            try:
                exchange = self._call(payer, _CHAT, body, adapted(trivial, quirks), replies.read_completion)
            except CallFailed as failure:
                quirk = quirk_behind(classify(failure), body)
                if quirk is None:
                    raise
                quirks |= {quirk}
            else:
                self.quirks.add(model, quirks)  # Only now is a guessed quirk known to be real.
                return exchange

    def embed(self, payer: Payer, request: Json) -> Exchange[list[list[float]]]:
        """`request["input"]` is a list, of texts or of token lists."""
        return self._call(
            payer,
            _EMBEDDINGS,
            request,
            {"model": request["model"], "input": [_PROBE_TEXT]},
            lambda body: replies.read_vectors(body, len(request["input"])),
        )

    def _call(
        self, payer: Payer, path: str, request: Json, probe: Json, read: Callable[[Json], T]
    ) -> Exchange[T]:
        return self._gate.call(
            lambda: self._attempt(payer, path, request, read),
            payer.clock,
            model=request["model"],
            probe=lambda: self._attempt(payer, path, probe, _probe_reader(path)),
        )

    def _attempt(self, payer: Payer, path: str, request: Json, read: Callable[[Json], T]) -> Exchange[T]:
        with payer.clock:
            transport = self.transport()
        payload = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        with self._meter.attempt(payer, request["model"], len(payload), reply_limit(request) or 0) as bill:
            raise_if_stopped(self._stop)
            began = time.perf_counter()
            try:
                body = transport.post(path, payload)
            except Exception as error:
                if isinstance(error, BadReply) or classify(error).kind is Kind.LOST:
                    bill.charge(_estimate_input(request), 0, estimated=True, lost=True)
                raise
            seconds = time.perf_counter() - began
            failure = replies.error_in(body)
            if not failure or body.get("usage"):
                _charge(bill, request, body)
            if failure:
                raise failure
            return Exchange(read(body), body, bill, seconds)


def user_message(prompt: str) -> list[Json]:
    return [{"role": "user", "content": prompt}]


def _probe_reader(path: str) -> Callable[[Json], object]:
    return replies.read_completion if path == _CHAT else lambda body: replies.read_vectors(body, 1)


def _charge(bill: Bill, request: Json, body: Json) -> None:
    sent, made = replies.read_usage(body)
    bill.charge(
        _estimate_input(request) if sent is None else sent,
        replies.estimate_output(body) if made is None else made,
        estimated=sent is None or made is None,
    )


def _estimate_input(request: Json) -> int:
    def tokens(value: Any) -> int:
        if isinstance(value, dict):
            return sum(tokens(inner) for name, inner in value.items() if name != "role")
        if isinstance(value, list):
            return sum(map(tokens, value))
        return estimate_tokens(value) if isinstance(value, str) else int(value is not None)

    return tokens([request.get(name) for name in ("messages", "tools", "input")])
