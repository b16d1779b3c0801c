"""Builds an adapter's context inside its process. The model client and the store stay in the engine."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from membench.adapters.hosting.wire import pack_error, unpack_error
from membench.adapters.protocol import Context
from membench.errors import Halt, MembenchError
from membench.models.interface import Reply, Unreadable

Ask = Callable[..., Any]  # `Link.ask`, for one instance.


def build_context(ask: Ask, fields: Mapping[str, Any]) -> Context:
    def save_state(state: Mapping[str, Any]) -> None:
        ask("save_state", json.loads(json.dumps(dict(state))))

    services: dict[str, Any] = {
        "workspace": Path(fields["workspace"]),
        "shared_workspace": fields["shared_workspace"] and Path(fields["shared_workspace"]),
        "models": EngineModels(ask),
        "settings": build_settings(fields["settings"]),
        "save_state": save_state,
        "warn": lambda message: ask("warn", str(message)),
    }
    return Context(**{**fields, **services})


def build_settings(packed: Mapping[str, Any]) -> Any:
    """Rebuild the settings: as real `Settings` if the adapter has imported them, or else without pydantic."""
    if "membench.settings" in sys.modules:
        return _real_settings(packed)
    return _PlainSettings(
        **_setting_values(packed, _Secret),
        database=Path(packed["database"]),
        endpoint=lambda role: _Endpoint(**packed["endpoints"][role]),
        secrets=lambda: list(packed["secrets"]),
        _real=lambda: _real_settings(packed),
    )


def _real_settings(packed: Mapping[str, Any]) -> Any:
    from pydantic import SecretStr

    from membench.settings import Settings

    return Settings.model_construct(**_setting_values(packed, SecretStr))


def _setting_values(packed: Mapping[str, Any], secret: Callable[[str], Any]) -> dict[str, Any]:
    secrets = {name: secret(value) for name, value in packed["secret"].items()}
    return {**packed["plain"], **secrets, "home": Path(packed["plain"]["home"])}


class _PlainSettings(SimpleNamespace):
    """Settings that need no pydantic. Anything they lack, such as `model_dump`, is asked of real ones."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            with suppress(ImportError):
                return getattr(self._real(), name)
        raise AttributeError(f"The settings have no attribute {name!r} in this environment.")


@dataclass(frozen=True)
class _Secret:
    _value: str = field(repr=False)

    def get_secret_value(self) -> str:
        return self._value


@dataclass(frozen=True)
class _Endpoint:
    base_url: str
    api_key: str | None = field(repr=False)
    configured: bool


class EngineModels:
    """Implements the `Models` protocol by asking the engine, which meters, limits and retries."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def __getattr__(self, name: str) -> Any:
        """Forward to the engine any member whose arguments and result are plain JSON."""
        member = {} if name.startswith("_") else self._ask("member", name)
        if not member:
            raise AttributeError(f"The model client has no attribute {name!r}.")
        if "value" in member:
            return member["value"]
        method = partial(self._call, name)
        setattr(self, name, method)
        return method

    @property
    def halted(self) -> Halt | None:
        packed = self._ask("halted")
        halt = packed and unpack_error(packed)
        return halt if isinstance(halt, Halt) else None

    def embed(self, model: str, texts: Any) -> Any:
        return self._call("embed", model, list(texts))

    def proxy(self) -> _Endpoint:
        return _Endpoint(**self._ask("proxy"))

    def retrier(self, name: str, **options: Any) -> "_Retrier":
        return _Retrier(partial(self._ask, "retrier", name, options))

    def chat(self, model: str, prompt: str, *, parse: Callable[[str], Any], **options: Any) -> Reply[Any]:
        parsed = []

        def try_parsing(text: str) -> dict[str, Any]:
            try:
                parsed.append(parse(text))
            except ValueError as error:
                return {"rejected": str(error)}
            return {}

        outcome = self._ask("chat", model, prompt, options, callback=try_parsing)
        reply: Reply[Any] = Reply(**outcome["reply"])
        if "unreadable" in outcome:
            raise Unreadable(outcome["unreadable"], reply)
        return replace(reply, value=parsed[-1])

    def _call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        return self._ask("method", name, arguments, keywords)


@dataclass(frozen=True)
class _Retrier:
    """The engine decides when to try a request, and this process makes it."""

    _ask: Ask

    def call(self, request: Callable[[], Any], **options: Any) -> Any:
        from membench.models.retries.faults import classify

        results: list[Any] = []
        failures: list[Exception] = []

        def attempt(_: None) -> dict[str, Any]:
            try:
                results.append(request())
            except Exception as error:
                failures.append(error)
                if isinstance(error, MembenchError):
                    return {"error": pack_error(error)}
                fault = classify(error)
                return {"fault": {**vars(fault), "kind": fault.kind.name}}
            return {}

        try:
            self._ask(options, callback=attempt)
        except MembenchError as error:
            if failures and isinstance(failures[-1], MembenchError):
                raise failures[-1] from failures[-1].__cause__
            raise error from (failures[-1] if failures else None)
        return results[-1]
