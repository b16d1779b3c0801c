"""Creates a run's metered model clients, and owns the connections, cache and proxy that they share."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from membench.errors import InputError, KeyRejected
from membench.models.backend import Backend
from membench.models.cache.keys import RequestCache
from membench.models.cache.sdk_replies import SdkReplies
from membench.models.client import Client
from membench.models.interface import Ledger, Models, ReplyCache
from membench.models.spending.budget import Budget
from membench.models.spending.meter import Meter
from membench.models.spending.prices import Prices
from membench.records import Phase, Usage
from membench.settings import Endpoint, EndpointRole, Settings
from membench.spec import RunSpec

if TYPE_CHECKING:
    from membench.models.proxy import Proxy


def ignore_usage(usage: Usage) -> None:
    """The `on_usage` of a caller that keeps no accounts."""


class Gateway:
    """Creates model clients. Any thread may call `on_usage`. With no `ledger`, the budget starts afresh."""

    def __init__(
        self,
        settings: Settings,
        spec: RunSpec | None = None,
        *,
        on_usage: Callable[[Usage], None] = ignore_usage,
        stop: threading.Event | None = None,
        ledger: Ledger | None = None,
        cache: ReplyCache | None = None,
        adaptive: bool = False,
    ) -> None:
        """With `adaptive`, or a spec of 0 workers, an endpoint gets only as many requests as it can serve."""
        stop = stop or threading.Event()
        if ledger is None and spec and spec.budget is not None:
            ledger = Budget(spec.budget)
        self._settings, self._spec = settings, spec
        meter = Meter(Prices(spec.prices if spec else {}), ledger, on_usage)
        self._backend = Backend(settings, spec, meter, stop, adaptive=not spec.workers if spec else adaptive)
        caching = spec is None or spec.cache
        self._replies = cache if caching else None
        self._cache = None if self._replies is None else RequestCache(self._replies, stop)
        self._proxy: Proxy | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def client(
        self, system: str, *, phase: Phase = "ingest", cached: bool = True, sdk_scope: str = ""
    ) -> Models:
        """An SDK's own calls are cached only with an `sdk_scope`, and reused only under the same one."""
        default_model = self._spec.reader_model if self._spec else self._settings.answer_model
        cache = self._cache if cached else None
        sdk = (
            SdkReplies(self._replies, sdk_scope)
            if cached and sdk_scope and self._replies is not None
            else None
        )
        return Client(self._backend, system, phase, default_model, cache, self._open_proxy, sdk)

    def check(self, model: str, role: EndpointRole = "answer") -> None:
        """Raise `InputError` if calls to `model` cannot work. Nothing is spent.

        A model that the server does not list passes: many servers list only some, or none.
        """
        try:
            self._backend.provider(model, role).check(model, role)
        except KeyRejected as error:
            raise InputError(str(error)) from None

    def can_serve(self) -> int:
        """How many requests at once the model endpoints in use have been found to serve."""
        return self._backend.can_serve()

    def adaptations(self) -> list[str]:
        """A sentence for each way in which requests to a model departed from what was asked."""
        providers = self._backend.http_providers.values()
        return sorted({line for provider in providers for line in provider.adaptations()})

    def close(self) -> None:
        with self._lock:
            if self._proxy:
                self._proxy.close()
                self._proxy = None
        for provider in self._backend.http_providers.values():
            provider.close()

    def _open_proxy(self, client: Client) -> Endpoint:
        with self._lock:
            if self._proxy is None:
                from membench.models.proxy import Proxy

                self._proxy = Proxy()
            return self._proxy.register(client)
