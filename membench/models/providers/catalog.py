"""Lists an endpoint's models, which checks its URL and key without a paid call."""

import re
from contextlib import closing
from urllib.parse import urlsplit

from membench.errors import InputError
from membench.models.retries.faults import Kind, classify
from membench.redaction import Scrubber, embedded_secrets, mask_embedded
from membench.settings import Endpoint

_TIMEOUT_S = 10.0


class NoModelList(InputError):
    """The server gave no list of models. It may still answer prompts."""


def list_models(endpoint: Endpoint, timeout_s: float = _TIMEOUT_S, *, required: bool = False) -> list[str]:
    """Return the models that a server lists. With no list, raise `NoModelList` if one is `required`.

    Raises `InputError` if the server cannot be reached or rejects the key.
    """
    from membench.models.providers.transport import Transport

    shown = mask_embedded(endpoint.base_url)
    _validate(endpoint, shown)
    try:
        with closing(Transport(endpoint, min(timeout_s, _TIMEOUT_S))) as transport:
            listed = transport.get("/models").get("data")
    except Exception as error:
        fault = classify(error)
        detail = fault.shown(
            Scrubber([(endpoint.api_key or "").strip(), *embedded_secrets(endpoint.base_url)])
        )
        if fault.kind is Kind.UNREACHABLE or (fault.kind is Kind.OTHER and fault.status is None):
            raise InputError(f"Cannot reach {shown} ({detail}).") from None
        if fault.kind is Kind.QUOTA:
            raise InputError(f"The quota at {shown} is spent ({detail}).") from None
        # A key may be allowed to call models but not to list them.
        may_call = "scope" in detail.lower() or (fault.status == 401 and _chat_takes_key(endpoint, timeout_s))
        if fault.kind is Kind.KEY and not may_call:
            problem = "rejected the key" if endpoint.api_key else "needs a key, set together with its URL"
            raise InputError(f"{shown} {problem} ({detail}).") from None
        if required:
            raise NoModelList(f"{shown} gave no list of models ({_without_markup(detail)}).") from None
        return []
    if required and not isinstance(listed, list):
        raise NoModelList(f"{shown} gave no list of models (its JSON has no list under `data`).")
    entries = listed if isinstance(listed, list) else []
    return sorted({str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry})


def _without_markup(detail: str) -> str:
    before, *page = re.split(r"<(?:!doctype|html|head|body)", detail, maxsplit=1, flags=re.IGNORECASE)
    return f"{before}a web page" if page else detail


def _chat_takes_key(endpoint: Endpoint, timeout_s: float) -> bool:
    """Whether the chat route accepts the key. The request names no model, so it costs nothing."""
    from membench.models.providers.transport import Transport

    try:
        with closing(Transport(endpoint, min(timeout_s, _TIMEOUT_S))) as transport:
            transport.post("/chat/completions", b'{"messages": []}')
    except Exception as error:
        fault = classify(error)
        return fault.kind is not Kind.KEY and (fault.kind is Kind.NO_MODEL or fault.status not in {404, 405})
    return True


def _validate(endpoint: Endpoint, shown: str) -> None:
    try:
        url = urlsplit(endpoint.base_url)
        usable = url.scheme in {"http", "https"} and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"The base URL {shown!r} is not like http://localhost:11434/v1.")
    key = (endpoint.api_key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {shown} has a character that no key has. Paste it again.")
