"""Serves, in the engine, what an adapter asks of its context from its own process."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, get_args

from pydantic import SecretStr

from membench.adapters.hosting.wire import pack_error, unpack_error
from membench.adapters.protocol import Context
from membench.errors import CallFailed
from membench.models.interface import Models, Unreadable
from membench.models.retries.faults import ClassifiedError, Fault, Kind
from membench.settings import Endpoint, EndpointRole, Settings

CallBack = Callable[[Any], dict[str, Any]]
_MEMBERS = {name for name in (*dir(Models), *Models.__annotations__) if not name.startswith("_")}


def pack_context(context: Context) -> dict[str, Any]:
    values = {each.name: getattr(context, each.name) for each in fields(context)}
    served = dict.fromkeys(("models", "save_state", "warn"))
    return values | served | {"state": dict(context.state), "settings": pack_settings(context.settings)}


def pack_settings(settings: Settings) -> dict[str, Any]:
    secret = {name: value.get_secret_value() for name, value in settings if isinstance(value, SecretStr)}
    return {
        "plain": {name: value for name, value in settings if name not in secret},
        "secret": secret,
        "secrets": settings.secrets(),
        "database": settings.database,
        "endpoints": {role: _pack_endpoint(settings.endpoint(role)) for role in get_args(EndpointRole)},
    }


def _pack_endpoint(endpoint: Endpoint) -> dict[str, Any]:
    return {"base_url": endpoint.base_url, "api_key": endpoint.api_key, "configured": endpoint.configured}


class Services:
    """The engine's side of one instance's context. A preflight check has `models` only."""

    def __init__(self, models: Models, context: Context | None = None) -> None:
        self._models, self._context = models, context

    def serve(self, service: str, arguments: list[Any], call_back: CallBack) -> Any:
        models = self._models
        match service, arguments:
            case "save_state", [dict(state)] if self._context:
                return self._context.save_state(state)
            case "warn", [str(message)] if self._context:
                return self._context.warn(message)
            case "halted", []:
                return models.halted and pack_error(models.halted)
            case "proxy", []:
                return _pack_endpoint(models.proxy())
            case "chat", [model, prompt, options]:
                return self._chat(model, prompt, options, call_back)
            case "retrier", [name, limits, options]:
                return models.retrier(name, **limits).call(lambda: _raise_failure(call_back(None)), **options)
            case "member", [name]:
                if name not in _MEMBERS:
                    return {}
                member = getattr(models, name)
                return {"method": True} if callable(member) else {"value": member}
            case "method", [name, positional, keywords] if name in _MEMBERS:
                return getattr(models, name)(*positional, **keywords)
        raise CallFailed(f"The context offers no {service} of this form.")

    def _chat(self, model: str, prompt: str, options: dict[str, Any], call_back: CallBack) -> dict[str, Any]:
        try:
            reply = self._models.chat(
                model, prompt, parse=lambda text: _raise_failure(call_back(text)), **options
            )
        except Unreadable as error:
            return {"reply": vars(error.reply), "unreadable": str(error)}
        return {"reply": vars(reply)}


def _raise_failure(outcome: dict[str, Any]) -> None:
    """Raise here what a request or a parser met in the system's process."""
    if "error" in outcome:
        raise unpack_error(outcome["error"])
    if "rejected" in outcome:
        raise ValueError(outcome["rejected"])
    if fault := outcome.get("fault"):
        raise ClassifiedError(Fault(**{**fault, "kind": Kind[fault["kind"]]}))
