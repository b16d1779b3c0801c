"""Tests, without a model or ids, whether the content of a question's evidence is in some texts.

The answer's words are those of the gold that its evidence says and the question does not. A word counts
only among other words of that evidence or of the question, so that an unrelated hit or a list of words
earns nothing. A question with too few such words, like most about dates, is one that words cannot tell.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from membench.records import Case, Question, Turn
from membench.scoring.content_words import TIME_WORDS, content_words, reduced
from membench.scoring.retrieval import gold_sessions
from membench.scoring.text import length_in_words, words_of

_ENOUGH = 0.66  # The share of each evidence turn's answer words that must be there. A rewording loses some.
_REACH = 8  # How many content words on each side of a word are its neighbours.
_FAMILIAR = 0.3  # The share of those neighbours that the evidence or the question must have.
_TELLING_WORDS = 3  # Fewer answer words speak for a gold only if they are over a third of it.
_WORD_LIST = 60  # Prose of this many words repeats some of them.
_NAME_OR_NUMBER = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\d[\d.,]*")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


class Passage:
    """A text's content words, in order and as a set."""

    def __init__(self, text: str) -> None:
        words = words_of(text)
        self.words = reduced(words)
        self.distinct = frozenset(self.words)
        unrepeated = len(words) >= _WORD_LIST and len(set(words)) > 0.97 * len(words)
        self.is_word_list = unrepeated and length_in_words(words) >= _WORD_LIST


class Passages(dict[str, Passage]):
    """A cache of passages by text, so that each is split once however many questions retrieve it."""

    def __missing__(self, text: str) -> Passage:
        self[text] = passage = Passage(text)
        return passage


@dataclass(frozen=True)
class Piece:
    """One turn of evidence, and the answer's words in it."""

    turn: Turn
    answer: frozenset[str]
    said: frozenset[str]  # All of the turn's content words.
    asked: frozenset[str]  # And the question's.
    names: frozenset[str]  # Of the speakers, who are named everywhere.

    def said_in(self, passage: Passage) -> frozenset[str]:
        """Return the answer's words that the passage has among other words of the evidence or question."""
        present = self.answer & passage.distinct
        if not present or passage.is_word_list:
            return frozenset()
        words, whole = passage.words, self.is_among(present)
        fitting = (at for at, word in enumerate(words) if word in present and self._fits(words, at, whole))
        return frozenset(words[at] for at in fitting)

    def is_among(self, words: frozenset[str]) -> bool:
        """Say whether `words` hold enough of this turn's part of the answer."""
        return len(self.answer & words) >= _ENOUGH * len(self.answer)

    def _fits(self, words: Sequence[str], at: int, whole: bool) -> bool:
        """Say whether the word at `at` has enough familiar neighbours to count."""
        around = set(words[max(at - _REACH, 0) : at + _REACH + 1]) - {words[at]}
        near = around - self.names
        on_topic = near & self.asked
        familiar = len(on_topic | (near & self.said))
        if len(near) < 3:  # In a fact as short as "Jo practises judo", the name is all the setting there is.
            return familiar > 0 or not around.isdisjoint(self.asked) or self.said <= around | {words[at]}
        # Every hit is on the question's topic, so that alone vouches for no stray word of a longer answer.
        return (whole and len(on_topic) > 1) or familiar >= max(_FAMILIAR * len(near), 2)


@dataclass(frozen=True)
class Sought:
    """What texts must say for one question's evidence to be found in them."""

    pieces: tuple[Piece, ...]
    passages: Passages
    # Where a value came back, the earlier turns that name it. They do not show it to hold.
    earlier: tuple[str, ...] = ()

    @cached_property
    def answer(self) -> frozenset[str]:
        return frozenset().union(*(piece.answer for piece in self.pieces))

    def said_in(self, text: str) -> frozenset[str]:
        """Return the answer's words that one text has among other words of the evidence or question."""
        if self.answer.isdisjoint(self.passages[text].distinct):
            return frozenset()
        rest = text
        for statement in self.earlier:
            rest = rest.replace(statement, "")
        passage = self.passages[rest]
        return frozenset().union(
            *(piece.answer if piece.turn["text"] in text else piece.said_in(passage) for piece in self.pieces)
        )

    def found_at(self, texts: Iterable[str]) -> int | None:
        """Count the texts, from the first, that it takes to find the evidence. None if all fall short."""
        said: frozenset[str] = frozenset()
        lacks_answer, passages = self.answer.isdisjoint, self.passages  # A whole listing may be searched.
        for count, text in enumerate(texts, 1):
            if not lacks_answer(passages[text].distinct) and (more := self.said_in(text)):
                said |= more
                if all(piece.is_among(said) for piece in self.pieces):
                    return count
        return None

    def found_in(self, texts: Iterable[str]) -> bool:
        return self.found_at(texts) is not None


class ContentTest:
    """Says what to look for, for each question about one history."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.passages = Passages()

    def sought(self, question: Question) -> Sought | None:
        """Return what to look for. None, for every system alike, without evidence or if words cannot tell."""
        if question.unanswerable:
            return None
        gold = self.passages[question.gold].distinct - self.passages[question.text].distinct
        if _YEAR.search(question.gold):  # "Last week" is rightly stored as a date.
            gold -= TIME_WORDS
        gold -= self._outdated_values(question) or self._words_in(self._marked(question.outdated))
        pieces = self._pieces(question, gold, self.evidence(question))
        if not question.evidence:
            pieces = _fewest(pieces)
        answer: frozenset[str] = frozenset().union(*(piece.answer for piece in pieces))
        if len(answer) < _TELLING_WORDS and 3 * len(answer) <= len(gold):
            return None
        return Sought(tuple(pieces), self.passages, self._stated_earlier(question, answer))

    def outdated(self, question: Question) -> list[Sought]:
        """Return what to look for to find each superseded value.

        That is the value as the data gives it, or else what only its turn says, preferably names and numbers.
        """
        turns = self._marked(question.outdated)
        own = self._words_in(turns) - self._words_in(self.evidence(question))
        named = " ".join(word for turn in turns for word in _NAME_OR_NUMBER.findall(turn["text"]))
        values = self._outdated_values(question) or own & self.passages[named].distinct or own
        return [Sought((piece,), self.passages) for piece in self._pieces(question, values, turns)]

    def evidence(self, question: Question) -> list[Turn]:
        """Return the turns marked as evidence, or else every turn of the marked sessions."""
        if question.evidence:
            return self._marked(question.evidence)
        named = gold_sessions(question, self._case)
        return [turn for each in self._case.sessions if each["id"] in named for turn in each["turns"]]

    def _pieces(self, question: Question, answer: frozenset[str], turns: Sequence[Turn]) -> list[Piece]:
        asked = self.passages[question.text].distinct
        return [
            Piece(turn, own, said, asked, self.names)
            for turn in turns
            if (own := ((said := self.passages[turn["text"]].distinct) & answer) - asked)
        ]

    def _outdated_values(self, question: Question) -> frozenset[str]:
        return self.passages[" ".join(question.details.get("outdated_values", ()))].distinct

    def _stated_earlier(self, question: Question, answer: frozenset[str]) -> tuple[str, ...]:
        if not (outdated := self._marked(question.outdated)):
            return ()
        turns = list(self._turns.values())
        before = (turn["text"] for turn in turns[: max(map(turns.index, outdated)) + 1])
        return tuple(text for text in before if answer <= self.passages[text].distinct)

    def _marked(self, turn_ids: Iterable[str]) -> list[Turn]:
        return [self._turns[turn] for turn in turn_ids if turn in self._turns]

    def _words_in(self, turns: Iterable[Turn]) -> frozenset[str]:
        return frozenset().union(*(self.passages[turn["text"]].distinct for turn in turns))

    @cached_property
    def _turns(self) -> dict[str, Turn]:
        return {turn["id"]: turn for session in self._case.sessions for turn in session["turns"]}

    @cached_property
    def names(self) -> frozenset[str]:
        """The words that stand for a speaker. Systems that extract facts often call one "User"."""
        speakers = {turn[field] for turn in self._turns.values() for field in ("speaker", "role")}
        return frozenset(content_words(" ".join(speakers)))


def _fewest(pieces: Iterable[Piece]) -> list[Piece]:
    """Keep, of a whole session's turns, those that say most of the answer and those that add to them."""
    kept: list[Piece] = []
    covered: set[str] = set()
    for piece in sorted(pieces, key=lambda piece: (-len(piece.answer), -len(piece.said & piece.asked))):
        if not piece.answer <= covered:
            kept.append(piece)
            covered |= piece.answer
    return kept
