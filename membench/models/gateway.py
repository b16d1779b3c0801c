"""The one door to models for a run: it hands out metered clients and owns what they share."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from membench.errors import InputError, KeyRejected
from membench.models.backend import VARIABLES, Backend
from membench.models.cache.keys import Recall
from membench.models.client import Client
from membench.models.interface import Ledger, Models, ReplyCache
from membench.models.providers.catalog import list_models
from membench.models.providers.command import command_line
from membench.models.spending.budget import Budget
from membench.models.spending.meter import Meter
from membench.models.spending.prices import Prices
from membench.records import Phase, Usage
from membench.settings import Endpoint, EndpointRole, Settings
from membench.spec import COMMAND_MODEL, RunSpec

if TYPE_CHECKING:
    from membench.models.proxy import Proxy


def ignore_usage(usage: Usage) -> None:
    """The `on_usage` of a caller that keeps no accounts."""


class Gateway:
    """`on_usage` is called from any thread. Without a `ledger`, the spec's budget starts afresh."""

    def __init__(
        self,
        settings: Settings,
        spec: RunSpec | None = None,
        *,
        on_usage: Callable[[Usage], None] = ignore_usage,
        stop: threading.Event | None = None,
        ledger: Ledger | None = None,
        cache: ReplyCache | None = None,
    ) -> None:
        stop = stop or threading.Event()
        if ledger is None and spec and spec.budget is not None:
            ledger = Budget(spec.budget)
        self._settings, self._spec = settings, spec
        self._backend = Backend(
            settings, spec, Meter(Prices(spec.prices if spec else {}), ledger, on_usage), stop
        )
        self._recall = Recall(cache, stop) if cache is not None and (spec is None or spec.cache) else None
        self._proxy: Proxy | None = None
        self._checked: set[Endpoint] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def client(self, system: str, *, phase: Phase = "ingest", cached: bool = True) -> Models:
        default_model = self._spec.reader_model if self._spec else self._settings.answer_model
        recall = self._recall if cached else None
        return Client(self._backend, system, phase, default_model, recall, self._admit)

    def check(self, model: str, role: EndpointRole = "answer") -> None:
        """Raise `InputError` if calls to `model` cannot work. Nothing is spent.

        A model that the server does not list passes: many servers list only some, or none.
        """
        if model.startswith(COMMAND_MODEL):
            if role == "embedding":
                raise InputError("A command can be the reader or the judge, but it cannot embed.")
            command_line(model)
            return
        try:
            endpoint = self._backend.service(role).endpoint
        except KeyRejected as error:
            raise InputError(str(error)) from None
        if endpoint not in self._checked:
            try:
                list_models(endpoint, self._settings.timeout_s)
            except InputError as error:
                raise InputError(f"{error} Check {VARIABLES[role]}.") from None
            self._checked.add(endpoint)

    def adaptations(self) -> list[str]:
        """A sentence for each way in which requests to a model departed from what was asked."""
        return sorted(
            {line for service in self._backend.services.values() for line in service.quirks.sentences()}
        )

    def close(self) -> None:
        with self._lock:
            if self._proxy:
                self._proxy.close()
                self._proxy = None
        for service in self._backend.services.values():
            service.close()

    def _admit(self, client: Client) -> Endpoint:
        with self._lock:
            if self._proxy is None:
                from membench.models.proxy import Proxy

                self._proxy = Proxy()
            return self._proxy.admit(client)
