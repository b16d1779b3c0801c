"""Invents, for one person, the statements to plant and a question about each set of them."""

import random
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from membench.drafting.questions import CATEGORIES, NO_ANSWER
from membench.scoring.text import words_of

T = TypeVar("T")
Topic = dict[str, Any]

_TRIES = 1000
_REMEMBERED = 1000  # Half of the fewest values that a topic has, so that a free one stays quick to find.
_ABOUT_SELF, _ABOUT_RELATIVE = 0.6, 0.25  # The rest are about somebody with an invented name.
_LOOKALIKES = 2


@cache
def wording() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("wording.toml").read_text(encoding="utf-8"))


class Draws:
    """Seeded draws, built on `random()` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self.fraction = random.Random(seed).random

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.fraction() * len(items))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.fraction())


class Statement(NamedTuple):
    text: str  # An event's has {when}, which only its place in the history can settle.
    part: Literal["evidence", "outdated", "misleading"]
    on_topic: bool = True


@dataclass(frozen=True)
class Story:
    """Statements in the order in which they are to be said. An event's answer is empty until it is dated."""

    statements: list[Statement]
    question: str
    answer: str
    matter: str  # What a listener calls the topic.


# The values given out lately, to anybody, for each topic. With none shared, another's memory never answers.
UsedValues = defaultdict[str, set[str]]


class Storyteller:
    """Tells `count` stories for a history whose words are `known`. No two settle the same thing."""

    def __init__(self, draws: Draws, known: set[str], used: UsedValues, count: int) -> None:
        self._repeats_roles = count > len(CATEGORIES) * len(wording()["roles"])
        self._draws, self._known, self._used = draws, set(known), used
        self._relations = [name for name in wording()["relations"] if name not in known]
        self._settled: set[tuple[str | None, str, str]] = set()
        self._decks: dict[str, list[Any]] = {}

    def tell(self, category: str, speaker: str | None) -> Story:
        """`speaker` is the name that questions use. With None they are in the first person."""
        if category == "dated":
            return self._event(speaker)
        topic = self._next("topics")
        if category == "two_step":
            return self._two_step(topic, speaker)
        subject = self._subject(speaker, topic["change"], topic["cues"])
        question = _asked(self._draws.pick(topic["asks"]), subject, speaker)
        others = {"distractor": _LOOKALIKES, "unanswerable": 1}.get(category, 0)
        template = self._draws.pick(topic["states"])
        statements = [
            Statement(self._stated(template, topic, self._other(speaker, topic["change"]))[0], "misleading")
            for _ in range(others)
        ]
        if category == "unanswerable":
            return Story(statements, question, NO_ANSWER, topic["matter"])
        text, value = self._stated(template, topic, subject)
        if category == "changed":
            later, value = self._stated(topic["change"], topic, subject)
            statements = [Statement(text, "outdated"), Statement(later, "evidence")]
        else:
            statements = self._draws.shuffled([*statements, Statement(text, "evidence")])
        return Story(statements, question, value, topic["matter"])

    def _event(self, speaker: str | None) -> Story:
        told, asked, matter = self._next("events")
        subject, place = self._subject(speaker, told, ()), self._value("{place}", told)
        text = told.format(who=f"my {subject}" if subject else "I", place=place, when="{when}")
        return Story([Statement(text, "evidence")], _asked(asked, subject, speaker, place=place), "", matter)

    def _two_step(self, topic: Topic, speaker: str | None) -> Story:
        introduction, role = self._next("roles")
        if self._repeats_roles or role.split()[-1] in self._known:  # The role alone could mean two people.
            place = self._value("{place}", role)
            introduction, role = f"over in {place}, {introduction}", f"{place} {role}"
        name = self._value("{first} {surname}", introduction)
        value = self._value(topic["value"], topic["change"])
        fact = self._draws.pick(topic["states"]).format(who=name, v=value)
        statements = [
            Statement(introduction.format(name=name), "evidence", on_topic=False),
            Statement(fact, "evidence"),
        ]
        return Story(
            statements, _asked(self._draws.pick(topic["asks"]), role, speaker), value, topic["matter"]
        )

    def _stated(self, template: str, topic: Topic, subject: str) -> tuple[str, str]:
        value = self._value(topic["value"], topic["change"])
        return template.format(who=f"my {subject}" if subject else "I", v=value), value

    def _subject(self, speaker: str | None, key: str, cues: Sequence[str]) -> str:
        """What follows "my", or nothing for the speaker."""
        wants_self = self._draws.fraction() < _ABOUT_SELF and self._known.isdisjoint(cues)
        return "" if wants_self and self._settle(speaker, "", key) else self._other(speaker, key)

    def _other(self, speaker: str | None, key: str) -> str:
        if self._relations and self._draws.fraction() < _ABOUT_RELATIVE / (1 - _ABOUT_SELF):
            relation = self._draws.pick(self._relations)
            if self._settle(speaker, relation, key):
                return str(relation)
        return f"{self._draws.pick(wording()['acquaintances'])} {self._value('{first} {surname}', 'name')}"

    def _settle(self, speaker: str | None, subject: str, key: str) -> bool:
        is_new = (speaker, subject, key) not in self._settled
        self._settled.add((speaker, subject, key))
        return is_new

    def _next(self, kind: str) -> Any:
        """Each is used once before any is used again."""
        if not self._decks.get(kind):
            self._decks[kind] = self._draws.shuffled(wording()[kind])
        return self._decks[kind].pop()

    def _value(self, pattern: str, key: str) -> str:
        """New to this history, and to the hundreds before it."""
        taken, fixed = self._used[key], set(words_of(pattern))
        if len(taken) >= _REMEMBERED:
            taken.clear()
        for _ in range(_TRIES):
            value = pattern.format_map(_Invented(self._draws))
            marker = [word for word in words_of(value) if word not in fixed][-1]
            if marker not in self._known and value not in taken:
                break
        self._known.add(marker)
        taken.add(value)
        return value


class _Invented(dict[str, str]):
    """Fills a pattern's placeholders with invented names and numbers."""

    def __init__(self, draws: Draws) -> None:
        super().__init__()
        self._pick: Callable[[Sequence[Any]], Any] = draws.pick

    def __missing__(self, kind: str) -> str:
        pick, parts = self._pick, wording()["parts"]
        if kind == "code":
            return str(pick(range(10_000, 100_000)))
        if kind == "bay":
            return f"{pick('BCDFGHJKLM')}{pick(range(100, 1000))}"
        return "".join(
            pick(parts[part]) for part in ([kind] if kind == "first" else ["start", "middle", kind])
        )


def _asked(template: str, subject: str, speaker: str | None, **more: str) -> str:
    owner = f"{speaker}'s" if speaker else "my"
    if subject or speaker:
        who = f"{owner} {subject}" if subject else str(speaker)
        forms = {"who": who, "whom": who, "whose": f"{who}'s", "do": "does", "is": "is"}
    else:
        forms = {"who": "I", "whom": "me", "whose": "my", "do": "do", "is": "am"}
    return template.format(**forms, **more)
