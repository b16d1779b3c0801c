"""Loads a language's templates for planted facts, and fills them in. `templates/en.toml` explains them."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_FOLDER = Path(__file__).with_name("templates")
_BY_PERSON = re.compile(r"\[([^|\]]*)\|([^\]]*)\]")

PLANTED_LANGUAGES = ("en", "es", "de", "fr", "pt", "zh", "ja")


class Subject(NamedTuple):
    """Somebody whom the speaker knows, such as their "aunt". With no noun, the speaker."""

    noun: str = ""
    name: str = ""


class Wording(dict[str, Any]):
    def fill(self, template: str, who: str, **values: str) -> str:
        """Fill a template. `who` is its subject in words, or an empty string for the first person."""

        def in_person(text: str) -> str:
            return _BY_PERSON.sub(r"\2" if who else r"\1", text)

        forms = {name: in_person(form).format(who=who) for name, form in self["forms"].items()}
        text = " ".join(in_person(template).format(**forms, **values).split())
        for pattern, joined in self.get("contractions", ()):
            text = re.sub(pattern, joined, text)
        return text

    def called(self, subject: Subject, speaker: str | None = None) -> str:
        """Return what the speaker calls the subject or, given the speaker's name, what anybody else does."""
        if not subject.noun:
            return speaker or ""
        article = next(each for each in self["owned"] if subject.noun.startswith(each))
        noun = subject.noun.removeprefix(article)
        whom: str = self["owned"][article][bool(speaker)].format(noun=noun, speaker=speaker)
        return self["named"][bool(speaker)].format(whom=whom, name=subject.name) if subject.name else whom


@cache
def wording(language: str) -> Wording:
    return Wording(tomllib.loads((_FOLDER / f"{language}.toml").read_text(encoding="utf-8")))
