"""Keeps keys out of the database, logs and exports."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

REDACTED = "***"

_SECRET_WORDS = r"key|apikey|token|secret|password|passwd|pwd|auth|authorization|bearer|credentials?|dsn"
_SECRET_NAME = re.compile(rf"(?:^|[_.-])(?:{_SECRET_WORDS})$|secret|password", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_URL_LOGIN = re.compile(r"(?<=://)([^/@\s]+)(?=@)")
# A secret in a URL's query, or in a command's `--api-key VALUE` or `API_KEY=VALUE`.
_NAMED_VALUE = re.compile(
    rf"((?:^|[?&\s])(?:[\w-]*[_-])?(?:{_SECRET_WORDS})=|\s--(?:[\w-]*-)?(?:{_SECRET_WORDS})\s+)([^&\s]+)",
    re.IGNORECASE,
)
# Placeholders such as "x" or "none" are common for local servers, and would shred ordinary text.
_SHORTEST_SECRET = 6


def is_secret(option: str) -> bool:
    return bool(_SECRET_NAME.search(_CAMEL_HUMP.sub("_", option)))


def mask_embedded(text: str) -> str:
    """Mask the logins and key parameters inside a URL or a command line."""
    return _NAMED_VALUE.sub(rf"\g<1>{REDACTED}", _URL_LOGIN.sub(REDACTED, text))


def embedded_secrets(text: str) -> list[str]:
    """What `mask_embedded` would hide."""
    passwords = [login.rpartition(":")[2] for login in _URL_LOGIN.findall(text)]
    return [*passwords, *map(unquote, passwords), *(value for _, value in _NAMED_VALUE.findall(text))]


class Scrubber:
    """Masks known secrets in free text, such as a server's error message that quotes the key."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        worth_hiding = {secret for secret in (*self.secrets, *secrets) if len(secret) >= _SHORTEST_SECRET}
        self.secrets = sorted(worth_hiding, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return text
