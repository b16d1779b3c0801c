"""Describes one resolved system of a run: what to disclose about it, and how to make an instance."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from membench.adapters.hosting.host import Host
from membench.adapters.loading.options import Constructor
from membench.adapters.loading.source import Source
from membench.adapters.protocol import AdapterInfo, CallEstimate, Traits
from membench.errors import CallFailed, InputError
from membench.models.interface import Models
from membench.records import Session
from membench.settings import Settings
from membench.spec import SystemSpec


@dataclass(frozen=True)
class ResolvedSystem:
    adapter: str  # A registered name or "FILE.py:Class"; for a named entry, what it stands for.
    default_name: str
    info: AdapterInfo
    traits: Traits
    options: Mapping[str, Any]  # All of them, as they apply, redacted.
    sdk_version: str | None
    source_sha256: str | None  # Of the class file or the command's config.
    source: Source
    arguments: Mapping[str, Any] = field(repr=False)
    cls: type | None = None  # Of a built-in adapter. Other code is imported only by its own process.
    host: Host | None = field(default=None, repr=False)  # None for the built-in baselines and controls.

    @property
    def built_in(self) -> bool:
        return self.cls is not None

    @property
    def secrets(self) -> list[str]:
        """The keys among its options, including those that come from `adapters.toml`."""
        texts = {name: value for name, value in self.arguments.items() if isinstance(value, str)}
        return SystemSpec(adapter=self.adapter, options=texts).secrets()

    def create(self) -> Any:
        """Construct an instance in this process, even for a system that normally runs in its own."""
        if self.cls:
            return self.cls(**self.arguments)
        make = self.source.load()
        texts = {name: "" if value is None else str(value) for name, value in self.arguments.items()}
        return make(**Constructor(make).arguments(self.adapter, texts))

    def close(self) -> None:
        """End the system's process, if it has one."""
        if self.host:
            self.host.close()

    def lacks(self, settings: Settings) -> str | None:
        """Say which key or program is missing, as far as can be told offline. Return None if none is."""
        missing = self._hook("missing")
        return missing(settings) if missing else None

    def check(self, settings: Settings, models: Models) -> None:
        """Raise InputError for a missing or rejected key, or a missing model. Spends nothing."""
        if lacking := self.lacks(settings):
            raise InputError(f"The adapter {self.default_name} is not ready: {lacking.rstrip('.')}.")
        if not hasattr(self.cls, "check"):
            return
        if self.host is None:
            self.create().check(settings, models)
            return
        try:
            instance = self.host.instance()
            try:
                instance.call("create", (), None, "The check", settings.start_timeout_s)
                instance.call("check", (settings, models), None, "The check", settings.ingest_timeout_s)
            finally:
                instance.release()
        except CallFailed as error:
            raise InputError(f"The adapter {self.default_name} is not ready. {error}") from None

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        """Estimate the model calls that ingesting these sessions will make.

        Return None if they are unknown.
        """
        if estimate := self._hook("estimate"):
            calls: list[CallEstimate] | None = estimate(sessions, default_model)
            return calls
        return None if self.traits.unmetered else []

    def _hook(self, name: str) -> Any:
        """Return a method of a built-in adapter, or None.

        A user's class is never constructed for this, since that may cost something.
        """
        return getattr(self.create(), name) if hasattr(self.cls, name) else None
