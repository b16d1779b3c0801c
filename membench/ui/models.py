"""Draws model pickers, which offer what the endpoint lists and accept any other name."""

import time
from typing import Any

import streamlit as st

from membench.errors import InputError
from membench.model_config import is_local_program
from membench.models.providers.catalog import list_models
from membench.settings import Endpoint, EndpointRole
from membench.ui.state import settings

_TIMEOUT_S = 3.0
_MAX_AGE_S = 600
_listed: dict[Endpoint, tuple[float, list[str]]] = {}


def ask_for_models(endpoint: Endpoint, timeout_s: float = _TIMEOUT_S) -> list[str]:
    """Ask an endpoint for its models, and remember them. Raise `InputError` if it gives no list."""
    _listed[endpoint] = (time.monotonic(), [])  # So that a dead endpoint delays one rerun, not all.
    models = list_models(endpoint, timeout_s, required=True)
    _listed[endpoint] = (time.monotonic(), models)
    return models


def known_models(role: EndpointRole) -> list[str]:
    endpoint = settings().endpoint(role)
    if not endpoint.configured:
        return []
    if endpoint in _listed and time.monotonic() - _listed[endpoint][0] < _MAX_AGE_S:
        return _listed[endpoint][1]
    try:
        return ask_for_models(endpoint)
    except InputError:
        return []  # Setup explains why, and so does Start.


def listed_models(endpoint: Endpoint) -> list[str]:
    """Return the models that an endpoint listed when it was last asked. This sends no request."""
    return [model for model in _listed.get(endpoint, (0, []))[1] if not is_command(model)]


def pick_model(label: str, key: str, role: EndpointRole, **widget: Any) -> str | None:
    """Draw a picker of one model. Check the choice with `require_endpoint_models` before you use it."""
    options = _options(role, [st.session_state.get(key)])
    widget.setdefault("placeholder", "Choose or type a model")
    chosen: str | None = st.selectbox(label, options, None, key=key, accept_new_options=True, **widget)
    return chosen


def pick_models(label: str, key: str, role: EndpointRole, **widget: Any) -> list[str]:
    options = _options(role, [*widget.get("default", []), *st.session_state.get(key, [])])
    widget.setdefault("placeholder", "Choose or type a model")
    return list(st.multiselect(label, options, key=key, accept_new_options=True, select_all=False, **widget))


def is_command(model: str | None) -> bool:
    return is_local_program((model or "").strip())


def require_endpoint_models(*models: str | None) -> None:
    if any(map(is_command, models)):
        raise InputError("A model that is a local command can be given on the command line only.")


def _options(role: EndpointRole, chosen: list[str | None]) -> list[str]:
    models = dict.fromkeys([*known_models(role), *chosen])
    return [model for model in models if model and not is_command(model)]
