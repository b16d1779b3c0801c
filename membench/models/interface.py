"""Defines the model client that readers, judges and adapters use, and the budget and cache it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeVar

from membench.errors import CallFailed, Halt
from membench.records import Phase

if TYPE_CHECKING:  # A system's own process imports this module, and may have no pydantic.
    from membench.settings import Endpoint

T = TypeVar("T")


@dataclass(frozen=True)
class Reply(Generic[T]):
    raw: str  # As the model wrote it, thinking included.
    value: T  # What `parse` made of the text outside the thinking.
    input_tokens: int
    output_tokens: int
    cost_usd: float | None  # None when the price is unknown; 0 for a cached reply.
    seconds: float | None  # The successful attempt alone; None for a cached reply.
    cached: bool = False
    truncated: bool = False
    discounted_tokens: int = 0  # Input tokens that the provider served from its prompt cache.


class Unreadable(CallFailed):
    """The model replied, but `parse` rejected the reply."""

    def __init__(self, message: str, reply: Reply[None]) -> None:
        super().__init__(message)
        self.reply = reply


class Retrier(Protocol):
    """Concurrency, rate limits and bounded retries for one endpoint, shared by the whole run."""

    def call(self, request: Callable[[], T], *, idempotent: bool = True) -> T:
        """Run `request`, retrying 408, 425, 429, 5xx, time-outs and lost connections.

        A request that is not idempotent is retried only if it cannot have taken effect: a 429 or a
        refused connection. Raises `Halt` for a rejected key, a spent quota, an outage or a cancelled
        run, and `CallFailed`, chained to the original error, otherwise.
        """


class Models(Protocol):
    """The metered model client of one system. Usage is booked to that system and to `phase`."""

    phase: Phase

    @property
    def default_model(self) -> str | None:
        """The run's reader model, for a system that needs a model and names none."""

    @property
    def waited_s(self) -> float:
        """Seconds spent queueing and backing off so far, which latencies leave out."""

    @property
    def cache_hits(self) -> int:
        """How many replies came from the cache so far. A step that used one reports no latency."""

    @property
    def halted(self) -> Halt | None:
        """A halt that one of this client's calls met, even if an SDK swallowed it."""

    @property
    def last_cut(self) -> CallFailed | None:
        """The latest failure over a prompt that the server cut, even if an SDK swallowed it."""

    @property
    def failed_calls(self) -> int:
        """Model calls that failed for good or were refused so far, even if an SDK swallowed them."""

    @property
    def truncated_calls(self) -> int:
        """Replies that were cut off at their token limit so far."""

    def chat(
        self,
        model: str,
        prompt: str,
        *,
        parse: Callable[[str], T],
        max_tokens: int,
        role: Literal["answer", "judge"] = "answer",
        salt: str = "",
    ) -> Reply[T]:
        """Send one user message at temperature 0.

        `parse` gets the text outside any thinking, and raises ValueError to reject it, which raises
        `Unreadable`. Only parsed replies are cached, and only calls with the same `salt` share them.
        """

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]: ...

    def book_reused_vectors(self, model: str, texts: Sequence[str]) -> None:
        """Add to the system's list cost what embedding `texts` would have cost, by their estimated tokens."""

    def proxy(self) -> "Endpoint":
        """A loopback OpenAI-compatible endpoint that meters, limits and retries an SDK's own calls.

        Its key works for as long as this client is referenced.
        """

    def review_replies(self, readable: bool) -> None:
        """Say whether the SDK could read the proxy's chat replies since the last review.

        If not, they leave the cache, so that a rerun asks again.
        """

    def retrier(self, name: str, *, requests_per_minute: float | None = None) -> Retrier:
        """Return the retrier of a vendor's endpoint. The run's `limits[name]` overrides the given rate.

        An adapter with several servers names each "ADAPTER DETAIL", and `limits[ADAPTER]` applies to each.
        """

    def sleep(self, seconds: float) -> None:
        """Wait between polls. Raises `Cancelled` as soon as the run is told to stop."""


class Ledger(Protocol):
    """The run's budget. Every paid call reserves its worst case first."""

    def reserve(self, usd: float) -> None:
        """Wait for calls in flight if their settling could make room; else raise `BudgetReached`."""

    def settle(self, reserved_usd: float, spent_usd: float) -> None: ...


class ReplyCache(Protocol):
    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...
