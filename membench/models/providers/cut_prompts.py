"""Detects a server that drops part of a long prompt without an error, as Ollama does.

A low token count is only a hint: a server may leave cached tokens out of it, and some text needs few
tokens. So the request is sent again with padding. A server that cuts it counts the same as before.
"""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from membench.errors import CallFailed
from membench.models.providers.protocol import Json
from membench.models.retries.waiting import WaitClock

REMEDY = (
    "Give the model a larger context (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more), "
    "or send less, with a lower k or context budget."
)
_SHORTEST_CONTEXT = 256
_LOW_SHARE = 0.6  # Of the estimate. A prompt that is cut to half of the context keeps under half of itself.
_SLACK = 4  # Tokens that a server keeps from the start of a prompt that it cuts.
_PADDING_TOKENS = 64
_PADDING = "and " * _PADDING_TOKENS
_MARK_TOKENS = 24  # At most, for the random mark that defeats a prompt cache.
_ALIKE = 1.25
_PROBE_REPLY_TOKENS = 16


class PromptCut(CallFailed):
    """The model answered without reading all of its prompt."""


def may_be_cut(estimated: int, counted: int, *, ollama: bool = False) -> bool:
    """Whether the server counted far too few tokens, or a number that looks like a context's size."""
    if estimated < _SHORTEST_CONTEXT:
        return False
    return counted < _LOW_SHARE * estimated or (_is_round(counted) and (ollama or counted < 0.9 * estimated))


def _is_round(tokens: int) -> bool:
    return tokens > _SHORTEST_CONTEXT and any((tokens + 1) % step <= _SLACK + 1 for step in (1000, 512))


@dataclass(frozen=True)
class _WholePrompt:
    """A prompt that looked cut but proved whole, so that similar prompts need no test."""

    estimated: int
    counted: int
    miscounted: bool  # The server's count left out cached tokens, or means nothing.

    def vouches_for(self, estimated: int, counted: int) -> bool:
        density = (counted / estimated) / (self.counted / self.estimated)
        alike = 1 / _ALIKE < density < _ALIKE and (counted == self.counted or not _is_round(counted))
        return estimated <= _ALIKE * self.estimated and (self.miscounted or alike)


@dataclass
class CutDetector:
    """Checks one model's replies, and remembers enough that few of them need a further call."""

    model: str
    cut_at: dict[int, int] = field(default_factory=dict)  # A cut prompt's estimate, by the tokens read.
    _whole: list[_WholePrompt] = field(default_factory=list)
    _longest: int = 0  # The context holds at least this many tokens.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def check(
        self,
        request: Json,
        estimated: int,
        counted: int,
        count: Callable[[Json], int | None],
        clock: WaitClock,
        *,
        ollama: bool,
    ) -> None:
        """Raise `PromptCut` if the server cut this prompt. `count` gives a request's prompt tokens."""
        self._longest = max(self._longest, counted)
        if not may_be_cut(estimated, counted, ollama=ollama) or 2 * estimated < self._longest:
            return
        with clock, self._lock:
            if counted not in self.cut_at or _ALIKE * estimated < self.cut_at[counted]:
                if any(whole.vouches_for(estimated, counted) for whole in self._whole):
                    return
                outcome = self._probe(request, estimated, counted, count)
                if isinstance(outcome, _WholePrompt):
                    self._whole.append(outcome)
                    return
                counted = outcome
                self.cut_at[counted] = estimated
        raise PromptCut(
            f"{self.model} cut a prompt of about {estimated:,} tokens, and read only {counted:,}. {REMEDY}"
        )

    def _probe(
        self, request: Json, estimated: int, counted: int, count: Callable[[Json], int | None]
    ) -> _WholePrompt | int:
        """Resend the prompt with padding. Return the tokens read if it was cut, or else its record."""
        before, after = counted, count(_padded(request, 1))
        omits_cached = after is not None and after - before > _PADDING_TOKENS + _MARK_TOKENS
        if after is not None and omits_cached and may_be_cut(estimated, after):
            before, after = after, count(_padded(request, 2))
        if after is None or not -_SLACK <= after - before < 0.6 * _PADDING_TOKENS:
            return _WholePrompt(estimated, counted, omits_cached)
        trivial = _padded({**request, "messages": [{"role": "user", "content": "Say OK."}]}, 0)
        if count(trivial) == before:  # It gives one count for every prompt.
            return _WholePrompt(10**9, counted, miscounted=True)
        return before


def _padded(request: Json, times: int) -> Json:
    """Pad the request's oldest message, and start it with a random mark that defeats prompt caches."""
    messages = [dict(message) for message in request["messages"]]
    oldest = next((m for m in messages if m.get("role") not in ("system", "developer")), messages[0])
    oldest["content"] = _prefixed(_PADDING * times, oldest.get("content"))
    messages[0]["content"] = _prefixed(f"{secrets.token_hex(4)} ", messages[0].get("content"))
    kept = {name: request[name] for name in ("model", "tools") if name in request}
    return kept | {"messages": messages, "max_tokens": _PROBE_REPLY_TOKENS}


def _prefixed(text: str, content: Any) -> Any:
    if isinstance(content, list):
        return [{"type": "text", "text": text}, *content]
    return f"{text}{content or ''}"
