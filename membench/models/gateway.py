"""Creates a run's metered model clients, and owns the connections, cache and proxy that they share."""

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from membench.errors import InputError, KeyRejected
from membench.model_config import ModelConfig
from membench.models.backend import Backend
from membench.models.cache.keys import RequestCache
from membench.models.cache.sdk_replies import SdkReplies
from membench.models.client import Client
from membench.models.interface import Ledger, ReplyCache
from membench.models.spending.meter import Meter
from membench.records import Phase, ServedModel, Usage
from membench.settings import Endpoint, EndpointRole, Settings

if TYPE_CHECKING:
    from membench.models.proxy import Proxy


def ignore_usage(usage: Usage) -> None:
    """The `on_usage` of a caller that keeps no accounts."""


class Gateway:
    """Creates model clients. Any thread may call `on_usage`. With no `ledger`, there is no cap."""

    def __init__(
        self,
        settings: Settings,
        config: ModelConfig | None = None,
        *,
        on_usage: Callable[[Usage], None] = ignore_usage,
        stop: threading.Event | None = None,
        ledger: Ledger | None = None,
        cache: ReplyCache | None = None,
    ) -> None:
        stop = stop or threading.Event()
        self._config = config = config or ModelConfig(default_model=settings.answer_model, adaptive=False)
        self._backend = Backend(settings, config, Meter(config, ledger, on_usage), stop)
        self._replies = cache if config.cache else None
        self._cache = None if self._replies is None else RequestCache(self._replies, stop)
        self._proxy: Proxy | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def client(
        self, system: str, *, phase: Phase = "ingest", cached: bool = True, sdk_scope: str = ""
    ) -> Client:
        """Make a client whose calls are booked to `system`. An SDK's are cached only in an `sdk_scope`."""
        cache = self._cache if cached else None
        sdk = (
            SdkReplies(self._replies, sdk_scope)
            if cached and sdk_scope and self._replies is not None
            else None
        )
        return Client(self._backend, system, phase, self._config.default_model, cache, self._open_proxy, sdk)

    def check(self, model: str, role: EndpointRole = "answer") -> None:
        """Raise `InputError` if calls to `model` cannot work. Nothing is spent.

        A model that the server does not list passes: many servers list only some, or none.
        """
        try:
            self._backend.provider(model, role).check(model, role)
        except KeyRejected as error:
            raise InputError(str(error)) from None

    def expect(self, models: Iterable[ServedModel]) -> None:
        """Make calls reserve enough for the models that answered earlier, which may cost more."""
        for model in models:
            self._backend.meter.expect(model.asked, model.served)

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
