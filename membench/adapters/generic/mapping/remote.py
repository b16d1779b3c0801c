"""What `http` and `mcp` share in reaching a server by its URL."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from membench.adapters.generic.mapping.placeholders import Values, fill
from membench.errors import CallFailed, InputError
from membench.models.retries.faults import ClassifiedError, Fault, classify
from membench.redaction import Scrubber


def server_name(adapter: str, url: str) -> str:
    """Return the server's name for messages and rate limits. Raises InputError for a bad URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme in {"http", "https"} and parts.hostname and "{" not in parts.netloc:
            return f"{adapter} server {parts.hostname}" + (f":{parts.port}" if parts.port else "")
    except ValueError:
        pass
    raise InputError(f"The option url of the adapter {adapter} must look like http://127.0.0.1:8080.")


def fill_headers(templates: Mapping[str, str], values: Values) -> dict[str, str]:
    headers = {name: fill(template, values).strip() for name, template in templates.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise CallFailed(f"The header {name} has a character that no HTTP header can carry.")
    return headers


def without_secrets(error: Exception, scrub: Scrubber) -> ClassifiedError:
    """Classify a failure for the retrier, and mask the config's secrets, which the retrier would log."""
    fault = classify(error)
    return ClassifiedError(Fault(fault.kind, scrub(fault.detail), fault.status, fault.retry_after_s))
