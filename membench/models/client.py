"""Makes one memory system's model calls, cached and metered. Implements the `Models` protocol."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, cast

from membench.errors import CallFailed, Halt
from membench.model_config import is_local_program
from membench.models.backend import Backend
from membench.models.batching import batched
from membench.models.cache.keys import CachedReply, RequestCache, request_key
from membench.models.cache.sdk_replies import SdkReplies, SdkReply, pack_vectors, unpack_vectors
from membench.models.interface import Reply, Retrier, Unreadable
from membench.models.providers.command import program_version
from membench.models.providers.cut_prompts import PromptCut
from membench.models.providers.protocol import Exchange, Json
from membench.models.providers.quirks import THINKING_TOKENS, Quirk
from membench.models.providers.usable import is_usable
from membench.models.retries import waiting
from membench.models.retries.faults import clipped
from membench.models.retries.retrier import EndpointRetrier
from membench.models.spending.meter import Charge, Payer, shown_model
from membench.models.tokens import estimate_tokens
from membench.records import Phase
from membench.redaction import mask_embedded
from membench.settings import Endpoint, EndpointRole

T = TypeVar("T")
ChatRole = Literal["answer", "judge"]

_NO_ANSWER = f"it holds no answer, even with {THINKING_TOKENS:,} more tokens for thinking."
_BATCH_TEXTS = 96
_BATCH_CHARACTERS = 100_000


class Client:
    def __init__(
        self,
        backend: Backend,
        system: str,
        phase: Phase,
        default_model: str | None,
        cache: RequestCache | None,
        open_proxy: Callable[["Client"], Endpoint],
        sdk_replies: SdkReplies | None = None,
    ) -> None:
        self.phase = phase
        self.default_model = default_model
        self.halted: Halt | None = None
        self.last_cut: CallFailed | None = None
        self.account = system  # Whom the calls are booked to.
        # Told the model and the content of each request that is sent. An audit looks for deleted text there.
        self.on_request: Callable[[str, object], None] = lambda model, content: None
        self._backend, self._cache, self._open_proxy = backend, cache, open_proxy
        self._sdk_replies = sdk_replies
        self._clock = waiting.WaitClock()
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._proxy: Endpoint | None = None

    @property
    def waited_s(self) -> float:
        return self._clock.seconds

    @property
    def cache_hits(self) -> int:
        return self._counts["cached"]

    @property
    def failed_calls(self) -> int:
        return self._counts["failed"]

    @property
    def truncated_calls(self) -> int:
        return self._counts["truncated"]

    def chat(
        self,
        model: str,
        prompt: str,
        *,
        parse: Callable[[str], T],
        max_tokens: int,
        role: ChatRole = "answer",
        salt: str = "",
    ) -> Reply[T]:
        with self.recording_failures():
            if self._cache is None:
                return self._ask(model, prompt, parse, max_tokens, role)[0]
            provider = self._backend.http_providers[role]
            url = "" if is_local_program(model) else mask_embedded(provider.endpoint.base_url)
            options = provider.options_for(model) if url else {}
            key = request_key(
                url or program_version(model), shown_model(model), prompt, max_tokens, salt, options
            )
            with self._cache.lock(key, self._clock):
                waiting.raise_if_stopped(self._backend.stop)
                if cached := self._cache.get(key):
                    with suppress(ValueError):  # A stricter parser than the one that accepted it.
                        return self._from_cache(cached, parse(cached.text), model, role)
                reply, text, charge = self._ask(model, prompt, parse, max_tokens, role)
                if reply.truncated and role == "judge":
                    return reply  # No verdict, even if it parsed, so a resume must ask again.
                quirks = self._quirk_names(model, role)
                kept = CachedReply(
                    reply.raw, text, truncated=reply.truncated, quirks=quirks, **_priced_fields(charge)
                )
                self._cache.put(key, kept)
                return reply

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        # Servers refuse an empty text, and the whole batch with it.
        batches = batched((text or " " for text in texts), _BATCH_TEXTS, _BATCH_CHARACTERS, len)
        exchanges = (self.forward_embedding({"model": model, "input": batch}) for batch in batches)
        return [vector for exchange in exchanges for vector in exchange.result]

    def book_reused_vectors(self, model: str, texts: Sequence[str]) -> None:
        self._backend.meter.cache_hit(self._payer(), model, Charge(sum(map(estimate_tokens, texts))))

    def proxy(self) -> Endpoint:
        with self._lock:
            self._proxy = self._proxy or self._open_proxy(self)
            return self._proxy

    def retrier(self, name: str, *, requests_per_minute: float | None = None) -> Retrier:
        return _VendorRetrier(self, self._backend.retrier(name, requests_per_minute), self._clock)

    def sleep(self, seconds: float) -> None:
        with self.recording_failures():
            waiting.sleep(self._backend.stop, seconds)

    def forward_chat(self, request: Json) -> Json:
        """Send an SDK's own chat request, and return the reply's body for the SDK to read."""
        model, cache = request["model"], self._sdk_replies
        key, kept = self._look_up(cache, "answer", request)
        if kept:
            return kept.body
        self.on_request(model, request)
        with self.recording_failures():
            exchange = self._backend.provider(model, "answer").chat(self._payer(), request)
        if exchange.result.refusal:
            self._count("failed")
        elif exchange.result.truncated:
            self._count("truncated")
        elif cache and is_usable(request, exchange.body) and not self._holds_a_key(exchange.body):
            cache.put(
                key,
                SdkReply(
                    exchange.body,
                    quirks=self._quirk_names(model, "answer"),
                    **_priced_fields(exchange.charge),
                ),
            )
        return exchange.body

    def forward_embedding(self, request: Json) -> Exchange[list[list[float]]]:
        # A query's vector costs next to nothing, and reusing it would leave the search without a latency.
        cache = self._sdk_replies if self.phase == "ingest" else None
        key, kept = self._look_up(cache, "embedding", request)
        if kept:
            return Exchange(unpack_vectors(kept.body), {}, Charge(kept.input_tokens), 0.0)
        self.on_request(request["model"], request)
        with self.recording_failures():
            exchange = self._backend.http_provider("embedding").embed(self._payer(), request)
        if cache:
            cache.put(key, SdkReply(pack_vectors(exchange.result), **_priced_fields(exchange.charge)))
        return exchange

    def review_replies(self, readable: bool) -> None:
        if self._sdk_replies:
            self._sdk_replies.review(readable)

    @contextmanager
    def recording_failures(self, *, counted: bool = True) -> Iterator[None]:
        """Record the block's halts and failures, since an SDK may swallow them."""
        try:
            yield
        except Halt as halt:
            self.halted = self.halted or type(halt)(str(halt))  # A copy, which holds no traceback.
            raise
        except CallFailed as failure:
            if isinstance(failure, PromptCut):
                self.last_cut = CallFailed(str(failure))
            if counted:
                self._count("failed")
            raise

    def _ask(
        self, model: str, prompt: str, parse: Callable[[str], T], max_tokens: int, role: ChatRole
    ) -> tuple[Reply[T], str, Charge]:
        self.on_request(shown_model(model), prompt)
        exchange = self._backend.provider(model, role).complete(self._payer(), model, prompt, max_tokens)
        completion, charge, masked = exchange.result, exchange.charge, self._backend.scrub.content
        completion = replace(completion, raw=masked(completion.raw), text=masked(completion.text))
        if completion.refusal:
            raise CallFailed(f"{model} refused to reply: {clipped(completion.refusal, self._backend.scrub)}")
        if completion.truncated:
            self._count("truncated")
        paid = charge.input_tokens, charge.output_tokens, charge.cost_usd
        unparsed = Reply(completion.raw, None, *paid, exchange.seconds, truncated=completion.truncated)
        try:
            if completion.truncated and not completion.text:
                raise ValueError(_NO_ANSWER)
            value = parse(completion.text)
        except ValueError as error:
            reason = clipped(str(error), self._backend.scrub)
            cut = ", which was cut off at the token limit" if completion.truncated else ""
            message = f"Cannot read the reply of {shown_model(model)}{cut}: {reason}"
            raise Unreadable(message, unparsed) from None
        reply = replace(cast(Reply[Any], unparsed), value=value, discounted_tokens=charge.discounted_tokens)
        return reply, completion.text, charge

    def _from_cache(self, cached: CachedReply, value: T, model: str, role: ChatRole) -> Reply[T]:
        self._book_reuse(cached, model, role)
        if cached.truncated:
            self._count("truncated")
        tokens = cached.input_tokens, cached.output_tokens
        return Reply(cached.raw, value, *tokens, 0.0, None, cached=True, truncated=cached.truncated)

    def _look_up(
        self, cache: SdkReplies | None, role: EndpointRole, request: Json
    ) -> tuple[str, SdkReply | None]:
        """The key of an SDK's request, and its cached reply, which is booked as reused."""
        if cache is None:
            return "", None
        with self.recording_failures(), self._clock:
            waiting.raise_if_stopped(self._backend.stop)
            provider = self._backend.http_providers[role]
            options = {} if role == "embedding" else provider.options_for(request["model"])
            key = cache.next_key(mask_embedded(provider.endpoint.base_url), request | options)
            kept = cache.get(key)
        if kept:
            self._book_reuse(kept, request["model"], role)
        return key, kept

    def _book_reuse(self, kept: CachedReply | SdkReply, model: str, role: EndpointRole) -> None:
        self._count("cached")
        quirks = (quirk for quirk in Quirk if quirk.name in kept.quirks)
        self._backend.http_providers[role].quirks.add(model, quirks)
        self._backend.meter.cache_hit(self._payer(), model, Charge(**_priced_fields(kept)))

    def _quirk_names(self, model: str, role: ChatRole) -> list[str]:
        quirks = self._backend.http_providers[role].quirks.of(model)
        return sorted(quirk.name for quirk in quirks - {Quirk.BOUNDED})

    def _holds_a_key(self, body: Json) -> bool:
        text = json.dumps(body)
        return self._backend.scrub.content(text) != text

    def _payer(self) -> Payer:
        return Payer(self.account, self.phase, self._clock)

    def _count(self, what: str) -> None:
        with self._lock:
            self._counts[what] += 1


def _priced_fields(of: Charge | CachedReply | SdkReply) -> dict[str, Any]:
    """Return the fields of a charge that the cache keeps, in order to price a reused reply."""
    names = "input_tokens", "output_tokens", "discounted_tokens", "written_tokens", "served"
    return {name: getattr(of, name) for name in names}


@dataclass(frozen=True)
class _VendorRetrier:
    client: Client
    retrier: EndpointRetrier
    clock: waiting.WaitClock

    def call(self, request: Callable[[], T], *, idempotent: bool = True) -> T:
        with self.client.recording_failures(counted=False):
            return self.retrier.call(request, self.clock, idempotent=idempotent)
