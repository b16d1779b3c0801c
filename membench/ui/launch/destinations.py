"""Says where a run would send the user's own data."""

from collections.abc import Iterator

from membench.adapters.registry import BUILT_IN, resolve
from membench.adapters.support.own_models import ModelUser
from membench.adapters.vendors.hosted import Hosted
from membench.errors import InputError
from membench.redaction import mask_embedded
from membench.settings import EndpointRole, Settings
from membench.spec import RunSpec, SystemSpec


def destinations(spec: RunSpec, settings: Settings) -> str:
    places: dict[str, dict[str, None]] = {}
    for receiver, place in _receivers(spec, settings):
        places.setdefault(mask_embedded(place), {})[receiver] = None
    if not places:
        return "Your data stays on this machine."
    listed = "; ".join(f"{place} ({', '.join(receivers)})" for place, receivers in places.items())
    return f"Your data will go to {listed}."


def _receivers(spec: RunSpec, settings: Settings) -> Iterator[tuple[str, str]]:
    for system in spec.adapters:
        yield from ((system.label or system.adapter, place) for place in _places(system, settings))
    if spec.judge:
        roles: dict[str, EndpointRole] = {"the reader": "answer", "the judge": "judge"}
        yield from ((who, settings.endpoint(role).base_url) for who, role in roles.items())


def _places(system: SystemSpec, settings: Settings) -> list[str]:
    unknown = ["wherever its own settings send it"]
    if system.adapter not in BUILT_IN:  # Its code is not run to find out.
        return unknown
    try:
        adapter = resolve(system, settings).create()
    except InputError:
        return unknown
    if isinstance(adapter, Hosted):
        return [adapter.url(settings)]
    own = [value for value in system.options.values() if "://" in value]
    if isinstance(adapter, ModelUser):
        return [*own, *(settings.endpoint(role).base_url for role in adapter.endpoint_roles())]
    return own or ([] if BUILT_IN[system.adapter].startswith("baselines.") else unknown)
