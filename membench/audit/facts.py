"""Invents facts to plant, and small talk to bury them in.

A fact gives a possession an invented name. A name survives any paraphrase, and no model can guess it, so
finding it needs no judge.
"""

import itertools
import random
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from membench.records import Hit, Session, Turn

# The two counts are coprime, so stepping through both lists together reaches every pair.
_THINGS = """kayak bicycle sailboat guitar scooter camper tractor drone telescope violin canoe motorbike
surfboard piano van truck robot kite cello laptop glider sledge banjo""".split()  # noqa: SIM905
_COLOURS = """green red blue yellow purple orange silver golden black white pink brown grey turquoise crimson
beige maroon violet copper ivory olive scarlet""".split()  # noqa: SIM905
MOST_FACTS = len(_THINGS) * len(_COLOURS)

_PEOPLE = ("sister", "neighbour", "uncle", "colleague", "cousin", "dentist", "landlord", "teacher")
_PLACES = ("harbour", "market", "station", "library", "lake", "museum", "bakery", "park")
_SMALL_TALK = (
    "My {person} bought a {colour} {thing} near the {place}.",
    "I saw a {colour} {thing} at the {place}, and told my {person} about it.",
    "My {person} cannot think of a name for a {thing} that was on sale at the {place}.",
    "I painted my {person}'s door {colour} after a walk to the {place}.",
    "I lent my {thing} to my {person}, who took it to the {place}.",
)
_TURNS_IN_A_SESSION = 10
_FIRST_DAY = datetime(2021, 1, 4, 9)
_HOURS_BETWEEN_SESSIONS = 6
_CONSONANTS, _VOWELS, _ENDINGS = "bdfgkmnprtvz", "aeiou", "klnrx"
_NAME = re.compile(f"(?=((?:[{_CONSONANTS}][{_VOWELS}]){{4}}[{_ENDINGS}]))")
_EXCERPT_MARGIN = 200


def names_in(text: str) -> set[str]:
    """Return everything in the text that is spelled like an invented name, capitalised as in a fact."""
    return {name.capitalize() for name in _NAME.findall(text.lower())}


def excerpt(text: str, name: str) -> str:
    """Return the part of the text round the name."""
    at = max(text.lower().find(name.lower()), 0)
    start, end = max(at - _EXCERPT_MARGIN, 0), at + _EXCERPT_MARGIN
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


@dataclass(frozen=True)
class AuditFact:
    statement: str
    question: str
    name: str

    def is_in(self, hit: Hit) -> bool:
        return self.name.casefold() in hit.text.casefold()

    def rank_in(self, hits: Sequence[Hit]) -> int | None:
        return next((rank for rank, hit in enumerate(hits) if self.is_in(hit)), None)

    def found_in(self, hits: Sequence[Hit]) -> bool:
        return self.rank_in(hits) is not None


class Author:
    """Writes one check's facts and sessions. Names and ids are new each time; the wording is not."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._talk = random.Random(0)
        self._tag = secrets.token_hex(4)
        self._sessions = itertools.count()

    def fact(self, subject: int, *, changed: bool = False) -> AuditFact:
        """Invent a fact.

        Those with the same `subject` answer the same question, each with a name of its own.
        """
        owned = f"my {_COLOURS[subject % len(_COLOURS)]} {_THINGS[subject % len(_THINGS)]}"
        name = self._new_name()
        statement = f"The name of {owned} is {'now ' * changed}{name}."
        return AuditFact(statement, f"What is the name of {owned}?", name)

    def facts(self, count: int, first_subject: int = 0) -> list[AuditFact]:
        return [self.fact(first_subject + index) for index in range(count)]

    def small_talk(self, count: int) -> list[str]:
        """Invent remarks that use the facts' words, so that they compete with the facts in a search."""
        pick = self._talk.choice
        return [
            pick(_SMALL_TALK).format(
                person=pick(_PEOPLE), place=pick(_PLACES), colour=pick(_COLOURS), thing=pick(_THINGS)
            )
            for _ in range(count)
        ]

    def sessions(self, lines: Iterable[AuditFact | str]) -> list[Session]:
        """Put the lines into sessions, each of which is dated after every earlier one."""
        texts = [line if isinstance(line, str) else line.statement for line in lines]
        starts = range(0, len(texts), _TURNS_IN_A_SESSION)
        return [self._session(texts[start : start + _TURNS_IN_A_SESSION]) for start in starts]

    def _session(self, texts: list[str]) -> Session:
        number = next(self._sessions)
        date = _FIRST_DAY + timedelta(hours=_HOURS_BETWEEN_SESSIONS * number)
        turns = [
            Turn(id=f"t{self._tag}{number:05}{at}", speaker="user", role="user", text=text)
            for at, text in enumerate(texts)
        ]
        return Session(id=f"s{self._tag}{number:05}", date=date.isoformat(), turns=turns)

    def _new_name(self) -> str:
        """Invent a name. All have nine letters, so that none contains another."""
        while True:
            syllables = (secrets.choice(_CONSONANTS) + secrets.choice(_VOWELS) for _ in range(4))
            name = "".join(syllables).capitalize() + secrets.choice(_ENDINGS)
            if name not in self._names:
                self._names.add(name)
                return name
