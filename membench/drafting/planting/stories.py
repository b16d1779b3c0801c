"""Invents, for one person, the statements to plant and a question about each set of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from membench.benchmarks.draws import Draws
from membench.drafting.planting.wording import Subject, Wording
from membench.drafting.questions import CATEGORIES, NO_ANSWER
from membench.scoring.text import is_unspaced, words_of

Topic = dict[str, Any]

_TRIES = 1000
_REMEMBERED = 1000  # Half of the fewest values that a topic has, so that a free one stays quick to find.
_ABOUT_SELF, _ABOUT_RELATIVE = 0.6, 0.25  # The rest are about somebody with an invented name.
_LOOKALIKES = 2


class Statement(NamedTuple):
    text: str  # An event's has {when}, which only its place in the history can settle.
    part: Literal["evidence", "outdated", "misleading"]
    on_topic: bool = True


@dataclass(frozen=True)
class Story:
    """A question, and the statements to plant for it in order. An event has no answer until it is dated."""

    statements: list[Statement]
    question: str
    answer: str
    matter: str  # What a listener calls the topic.


# The values given out lately, to anybody, for each topic. With none shared, another's memory never answers.
UsedValues = defaultdict[str, set[str]]


class Vocabulary:
    """The words that a history already uses, which an invented fact must avoid."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words: set[str] = set()
        unspaced = []
        for text in texts:
            self._words.update(words_of(text))
            unspaced += [] if text.isascii() else [text]
        self._unspaced = "\n".join(unspaced)

    def __contains__(self, phrase: str) -> bool:
        """Look for the phrase's last word or, in a script without spaces, for the whole phrase."""
        last = words_of(phrase)[-1]
        if is_unspaced(last):
            return phrase in self._words or phrase in self._unspaced
        return last in self._words

    def add(self, word: str) -> None:
        self._words.add(word)


class Storyteller:
    """Invents `count` stories that avoid the words in `known`. No two of them answer the same question."""

    def __init__(
        self, wording: Wording, draws: Draws, known: Vocabulary, used: UsedValues, count: int
    ) -> None:
        self._repeats_roles = count > len(CATEGORIES) * len(wording["roles"])
        self._wording, self._draws, self._known, self._used = wording, draws, known, used
        self._relations = [name for name in wording["relations"] if name not in known]
        self._settled: set[tuple[str | None, str, str]] = set()
        self._decks: dict[str, list[Any]] = {}

    def tell(self, category: str, speaker: str | None) -> Story:
        """Invent a story. Its question calls the speaker by the name `speaker`, or "I" if that is None."""
        if category == "dated":
            return self._event(speaker)
        topic = self._next("topics")
        if category == "two_step":
            return self._two_step(topic, speaker)
        subject = self._subject(speaker, topic["change"], topic["cues"])
        question = self._worded(self._draws.pick(topic["asks"]), subject, speaker)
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
        text = self._worded(told, subject, place=place, when="{when}")
        return Story(
            [Statement(text, "evidence")], self._worded(asked, subject, speaker, place=place), "", matter
        )

    def _two_step(self, topic: Topic, speaker: str | None) -> Story:
        introduction, role = self._next("roles")
        if self._repeats_roles or role in self._known:  # The role alone could mean two people.
            parts = {"place": self._value("{place}", role), "told": introduction, "role": role}
            introduction, role = (each.format(**parts) for each in self._wording["elsewhere"])
        name = self._value(self._wording["person"], introduction)
        value = self._value(topic["value"], topic["change"])
        fact = self._wording.fill(self._draws.pick(topic["states"]), name, v=value)
        statements = [
            Statement(self._worded(introduction, Subject(), name=name), "evidence", on_topic=False),
            Statement(fact, "evidence"),
        ]
        question = self._worded(self._draws.pick(topic["asks"]), Subject(role), speaker)
        return Story(statements, question, value, topic["matter"])

    def _stated(self, template: str, topic: Topic, subject: Subject) -> tuple[str, str]:
        value = self._value(topic["value"], topic["change"])
        return self._worded(template, subject, v=value), value

    def _worded(self, template: str, subject: Subject, speaker: str | None = None, **values: str) -> str:
        return self._wording.fill(template, self._wording.called(subject, speaker), **values)

    def _subject(self, speaker: str | None, key: str, cues: Sequence[str]) -> Subject:
        wants_self = self._draws.fraction() < _ABOUT_SELF and not any(cue in self._known for cue in cues)
        return Subject() if wants_self and self._settle(speaker, "", key) else self._other(speaker, key)

    def _other(self, speaker: str | None, key: str) -> Subject:
        if self._relations and self._draws.fraction() < _ABOUT_RELATIVE / (1 - _ABOUT_SELF):
            relation = self._draws.pick(self._relations)
            if self._settle(speaker, relation, key):
                return Subject(relation)
        acquaintance = self._draws.pick(self._wording["acquaintances"])
        return Subject(acquaintance, self._value(self._wording["person"], "name"))

    def _settle(self, speaker: str | None, subject: str, key: str) -> bool:
        is_new = (speaker, subject, key) not in self._settled
        self._settled.add((speaker, subject, key))
        return is_new

    def _next(self, kind: str) -> Any:
        """Draw a topic, event or role. Each is used once before any is used again."""
        if not self._decks.get(kind):
            self._decks[kind] = self._draws.shuffled(self._wording[kind])
        return self._decks[kind].pop()

    def _value(self, pattern: str, key: str) -> str:
        """Invent a value that is new to this history, and to the hundreds of histories before it."""
        taken, fixed = self._used[key], set(words_of(pattern))
        if len(taken) >= _REMEMBERED:
            taken.clear()
        for _ in range(_TRIES):
            invented = _Invented(self._wording, self._draws)
            value = pattern.format_map(invented)
            marker = [word for word in words_of(value) if word not in fixed][-1]
            marker = "".join(invented.values()) if is_unspaced(marker) else marker
            if marker not in self._known and value not in taken:
                break
        self._known.add(marker)
        taken.add(value)
        return value


class _Invented(dict[str, str]):
    """Fills a pattern's placeholders with invented names and numbers, and keeps them."""

    def __init__(self, wording: Wording, draws: Draws) -> None:
        super().__init__()
        self._wording, self._draws = wording, draws

    def __missing__(self, kind: str) -> str:
        pick, parts = self._draws.pick, self._wording["parts"]
        if kind == "code":
            self[kind] = str(pick(range(10_000, 100_000)))
        elif kind == "bay":
            self[kind] = f"{pick('BCDFGHJKLM')}{pick(range(100, 1000))}"
        else:
            self[kind] = "".join(pick(parts[part]) for part in self._wording["names"][kind])
        return self[kind]
