"""Decides which server each key was given for, so that no other server is sent it.

Settings come in layers, such as the environment and `.env` files. A key is for the base URL that is set in
its own layer, or failing that in a lower one. A URL set over it is another server's, and needs its own key.
"""

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

OPENAI_URL = "https://api.openai.com/v1"
MAIN = ("OPENAI", "LLM")  # The prefixes of the main endpoint's two pairs of variables.
# Whose base URL stands in where a prefix has none. They end at OpenAI; other prefixes, at their vendor.
_FALLBACKS = {"OPENAI": (), "LLM": ("OPENAI",), "JUDGE": MAIN, "EMBEDDING": MAIN}

Layers = Sequence[Mapping[str, str]]  # Variables by name, in order of precedence.


def same_server(url: str | None, other: str | None) -> bool:
    """Whether two URLs have one scheme, host and port. None stands for a vendor's own server."""
    return url == other or bool(url and other and _origin(url) == _origin(other))


def server_of(layers: Layers, *prefixes: str) -> str | None:
    """The base URL that these layers give to the variables with these prefixes."""
    if prefixes[0] not in _FALLBACKS:
        return next(_urls(layers, prefixes), None)
    return next(_urls(layers, prefixes), None) or next(_urls(layers, _FALLBACKS[prefixes[0]]), OPENAI_URL)


def keys_by_server(layers: Layers, *prefixes: str) -> list[tuple[str, str | None]]:
    """Pair each key with its server's URL: the top layer's keys first, then those set beside a URL.

    So a shell's key for OpenAI does not displace the key in a file that names another server.
    """
    found = [
        (depth > 0 and f"{prefix}_BASE_URL" not in layer, key, server_of(layers[depth:], prefix))
        for depth, layer in enumerate(layers)
        for prefix in prefixes
        if (key := layer.get(f"{prefix}_API_KEY"))
    ]
    return [(key, url) for _, key, url in sorted(found, key=lambda entry: entry[0])]


def _urls(layers: Layers, prefixes: Sequence[str]) -> Iterator[str]:
    return (url for layer in layers for prefix in prefixes if (url := layer.get(f"{prefix}_BASE_URL")))


def _origin(url: str) -> object:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return url
