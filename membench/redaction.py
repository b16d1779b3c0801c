"""Keeps keys out of the database, logs and exports."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

REDACTED = "***"

_SECRET_WORDS = r"key|apikey|token|secret|password|passwd|pwd|auth|authorization|bearer|credentials?|dsn"
_SECRET_NAME = re.compile(rf"(?:^|[_.-])(?:{_SECRET_WORDS})$|secret|password", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_URL_LOGIN = re.compile(r"(?<=://)([^/\s]+)(?=@)")
# A secret in a URL's query, or in a command's `--api-key VALUE` or `API_KEY=VALUE`.
_NAMED_VALUE = re.compile(
    rf"""((?:^|[?&\s"'])(?:[\w-]*[_-])?(?:{_SECRET_WORDS})="""
    rf"|\s--(?:[\w-]*-)?(?:{_SECRET_WORDS})\s+)([^&\s]+)",
    re.IGNORECASE,
)
# A secret in an HTTP header, such as `Authorization: Bearer VALUE` or `X-Api-Key: VALUE`.
_HEADER_VALUE = re.compile(
    rf"(\b(?:authorization|api-key|x-(?:\w+-)*(?:{_SECRET_WORDS})): *"
    r"""(?:(?:bearer|basic|token) +)?)([^\s"']+)""",
    re.IGNORECASE,
)
# Placeholders such as "x" or "none" are common for local servers, and would shred ordinary text.
_SHORTEST_SECRET = 6
_PLAIN_WORD = re.compile(r"[A-Za-z]{1,11}")  # Such as "ollama" or "postgres", which a history may mention.


def is_secret(option: str) -> bool:
    return bool(_SECRET_NAME.search(_CAMEL_HUMP.sub("_", option)))


def mask_embedded(text: str) -> str:
    """Mask the logins, key parameters and key headers inside a URL or a command line."""
    text = _URL_LOGIN.sub(REDACTED, text)
    for pattern in (_NAMED_VALUE, _HEADER_VALUE):
        text = pattern.sub(rf"\g<1>{REDACTED}", text)
    return text


def embedded_secrets(text: str) -> list[str]:
    """Return the secrets that `mask_embedded` hides, in every form that a server could echo."""
    logins = _URL_LOGIN.findall(text)
    passwords = [login.split(":", 1)[-1] for login in logins]
    # A URL's login travels as an `Authorization: Basic` header, which a server may echo.
    pairs = [unquote_to_bytes(login if ":" in login else f"{login}:") for login in logins]
    headers = [b64encode(pair).decode().rstrip("=") for pair in pairs]
    values = [value for pattern in (_NAMED_VALUE, _HEADER_VALUE) for _, value in pattern.findall(text)]
    return [*passwords, *map(unquote, passwords), *(value.strip("\"'") for value in values), *headers]


def redact_options(options: Mapping[str, Any]) -> dict[str, Any]:
    def shown(key: str, value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return value
        return REDACTED if is_secret(key) else mask_embedded(value)

    return {key: shown(key, value) for key, value in options.items()}


class Scrubber:
    """Masks known secrets in free text, such as a server's error message that quotes the key."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets: list[str] = []
        self.keys: list[str] = []  # The secrets that are not plain words.
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        worth_hiding = {secret for secret in (*self.secrets, *secrets) if len(secret) >= _SHORTEST_SECRET}
        self.secrets = sorted(worth_hiding, key=len, reverse=True)
        self.keys = [secret for secret in self.secrets if not _PLAIN_WORD.fullmatch(secret)]

    def content(self, text: str) -> str:
        """Mask keys in text that is scored. Secrets that are plain words stay, or scores would change."""
        for key in self.keys:
            text = text.replace(key, REDACTED)
        return text

    def __call__(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return text
