"""Masks the keys that a memory system echoes, and puts them back into its saved state on reopening."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import SecretStr

from membench.adapters.system import ResolvedSystem
from membench.errors import InputError
from membench.records import Hit
from membench.redaction import REDACTED, Scrubber, embedded_secrets, is_secret
from membench.settings import Settings

_PLACEHOLDER = re.compile(r"\*\*\*secret:([^*]+)\*\*\*")


class EchoedSecrets:
    """Masks the settings' keys and one system's own, so that a rival's options never alter its text."""

    def __init__(self, system: ResolvedSystem, settings: Settings) -> None:
        self._by_name: dict[str, str] = {}
        for name, value in settings:
            self._learn(name.upper(), value)
        for name, value in system.arguments.items():
            secret = isinstance(value, str) and is_secret(name)
            self._learn(f"option {name}", SecretStr(value) if secret else value)
        self._scrub = Scrubber(self._by_name.values())

    def masked(self, text: str) -> str:
        return self._scrub.content(text)

    def masked_hits(self, hits: list[Hit]) -> list[Hit]:
        if not self._scrub.keys:
            return hits
        fields = "\n".join(text for hit in hits for text in (hit.text, hit.date or "", *hit.source_ids))
        if self.masked(fields) == fields:
            return hits
        return [
            replace(
                hit,
                text=self.masked(hit.text),
                source_ids=tuple(map(self.masked, hit.source_ids)),
                date=hit.date and self.masked(hit.date),
            )
            for hit in hits
        ]

    def masked_state(self, state: Mapping[str, Any]) -> Any:
        """Replace each key in a saved state with the name of the setting that holds it."""
        if not self._scrub.keys:
            return state
        names = {secret: name for name, secret in self._by_name.items()}
        keys = re.compile("|".join(map(re.escape, self._scrub.keys)))
        return _substituted(state, keys, lambda found: f"{REDACTED}secret:{names[found[0]]}{REDACTED}")

    def restored_state(self, state: Mapping[str, Any]) -> Any:
        def current_value(found: re.Match[str]) -> str:
            if found[1] not in self._by_name:
                raise InputError(
                    f"This memory was saved with a secret, {found[1]}. Set it again to reopen it."
                )
            return self._by_name[found[1]]

        return _substituted(state, _PLACEHOLDER, current_value)

    def _learn(self, name: str, value: object) -> None:
        if isinstance(value, SecretStr):
            self._by_name[name] = value.get_secret_value().strip()
        elif isinstance(value, str):
            for number, secret in enumerate(embedded_secrets(value), 1):
                self._by_name[f"{name}, part {number}"] = secret


def _substituted(value: Any, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> Any:
    """A copy of a JSON value, with the substitution made in every string."""

    def walk(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {walk(name): walk(each) for name, each in item.items()}
        if isinstance(item, list):
            return [walk(each) for each in item]
        return pattern.sub(replacement, item) if isinstance(item, str) else item

    return walk(value)
