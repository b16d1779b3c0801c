"""Says where a run would send the user's own data."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from membench.adapters.registry import BUILT_IN, resolve
from membench.adapters.support.own_models import ModelUser
from membench.adapters.vendors.hosted import Hosted
from membench.errors import InputError
from membench.model_config import is_local_program
from membench.redaction import mask_embedded
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec

_UNKNOWN = "wherever its own settings send it"


def destinations(spec: RunSpec, settings: Settings) -> str:
    places: dict[str, dict[str, None]] = {}
    for receiver, place in _receivers(spec, settings):
        places.setdefault(mask_embedded(place), {})[receiver] = None
    if not places:
        return "Your data stays on this machine."
    listed = "; ".join(f"{place} ({', '.join(receivers)})" for place, receivers in places.items())
    staying = dict.fromkeys(url for system in spec.adapters if (url := _without_delete(system, settings)))
    return f"Your data will go to {listed}." + "".join(
        f" It will stay on {url}, which has no delete that membench can call." for url in staying
    )


def server_of(options: Mapping[str, Any]) -> str | None:
    """Return the URL that a system's options name, without secrets, or None if they name none."""
    url = str(options.get("url", ""))
    return mask_embedded(url) if "://" in url else None


def _without_delete(system: SystemSpec, settings: Settings) -> str | None:
    if system.adapter in BUILT_IN and (url := server_of(system.options)):
        with suppress(InputError), closing(resolve(system, settings)) as resolved:
            return None if resolved.traits.remote else url
    return None


def _receivers(spec: RunSpec, settings: Settings) -> Iterator[tuple[str, str]]:
    for system in spec.adapters:
        yield from ((system.label or system.adapter, place) for place in _places(system, settings))
    if spec.reader_model and spec.judge:
        models = [("the reader", spec.reader_model, settings.endpoint("answer"))]
        models += [("the judge", model, settings.endpoint("judge")) for model in spec.judge.models]
        for who, model, endpoint in models:
            yield who, _UNKNOWN if is_local_program(model) else endpoint.base_url
    if spec.scheduler:
        yield "the Dask cluster", spec.scheduler


def _places(system: SystemSpec, settings: Settings) -> list[str]:
    unknown = [_UNKNOWN]
    if system.adapter not in BUILT_IN:  # Its code is not run to find out.
        return unknown
    try:
        with closing(resolve(system, settings)) as resolved:
            adapter = resolved.create()
    except InputError:
        return unknown
    if isinstance(adapter, Hosted):
        return [adapter.url(settings)]
    own = [value for value in system.options.values() if "://" in value]
    if isinstance(adapter, ModelUser):
        return [*own, *(settings.endpoint(role).base_url for role in adapter.endpoint_roles())]
    return own or ([] if BUILT_IN[system.adapter].startswith("baselines.") else unknown)
