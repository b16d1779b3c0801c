"""Finds, without a model, the names and numbers in a memory that nobody in its conversation said.

A name is a capitalised word, and is accepted if it was said anywhere. A number is accepted if it was said in
or beside the memory's sources, or elsewhere about the same thing. So is any date, since "last Friday" is
rightly stored as one. An invention in lower-case words, or a mix-up between two names that were both said,
is not seen.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from membench.records import Session
from membench.scoring.content_words import content_words
from membench.scoring.numbers import numbers_in, numbers_meant_by

_NEIGHBOURS = 2  # Turns on each side of a source, since a reply often leaves out what it is about.
_SUBJECT_WORDS = 2  # Content words on each side of a number, which say what it counts.
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)\b\.?"
)
_DAYS = r"\d\d?(?:st|nd|rd|th)?(?:(?:\s?[-–]\s?|\sto\s|\sand\s)\d\d?(?:st|nd|rd|th)?)?\b"
# Dates, times, ids, and the headings, labels and list marks of a system's own layout.
_LAYOUT = re.compile(
    rf"""\b(?=[A-Z\d]) (?:
          (?:{_DAYS}\ (?:of\ )?)?{_MONTH}(?:\ {_DAYS})?(?:,?\ \d{{4}}\b)?
        | (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?\b
        | \d{{4}}-\d\d(?:-\d\d(?:T[\d:.+Z-]+)?)?\b | \d{{1,4}}[/.]\d\d?[/.]\d{{1,4}}\b | \d+\ ?[年月日号]
        | \d\d?:\d\d(?::\d\d)?(?:\ ?[AaPp][Mm]\b)? | (?:UTC|[AP]M)\b
        | (?:^|(?<=[|(\[*])|(?<=[|.-]\ ))(?:[A-Z][a-z]++\ ?){{1,2}}\**: )
    | \b(?=[A-Za-z]*+[\d_]) (?: [0-9a-f]{{8}}-[0-9a-f-]{{27}}\b | \w*_\w+ | [A-Za-z]+\d[\w:-]* )
    | ^\ *(?: \#.* | \d+[.)]\  )""",
    re.X | re.M | re.A,
)
_WORD = re.compile(r"[^\W\d_]{2,}")
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][^\W\d_]+")  # Or in another alphabet, so `isupper` must agree.
_OPENS_A_SENTENCE = re.compile(r"(?:[.!?:;|\n(\[\"“*>•–—-]|\s['‘])[\W\d]*$")
# A capital that opens a sentence marks a name only if the word is the subject of what follows.
_SAID_OF_A_NAME = re.compile(
    r"['’]s\b| (?:also |[a-z]+ly )?"
    r"(?:[a-z]+(?:s|ed|ght)|and|had|can|will|went|got|took|made|found|felt|met|won)\b"
)
_ORDINARY_OPENER = re.compile(r".*(?:ing|ed|ly|ness|ment|[st]ion|ity|[^aeiou]s|[^m]es|one|body|thing)")
# Words that a system adds in its own voice.
_STOCK_WORDS = """user assistant human speaker agent customer person name age job goal favorite favourite
    current recent new many several every next last mr mrs ms dr ai"""
_ADJECTIVE_ENDING = re.compile(r"(?<=...)(?:i?an|ia|ese?|ish|[aeiy])$")  # So that "Italy" supports "Italian".
_NUMBERED_NAME = re.compile(r"(?=.*\d)(?=.*\D)")
_YEARS = range(1900, 2100)


class Said:
    """What was said in one conversation."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self._texts: list[str] = []
        self._around: dict[str, range] = {}  # By a turn's or a session's id: the turns that it stands for.
        for session in sessions:
            start = len(self._texts)
            end = start + len(session["turns"])
            for at, turn in enumerate(session["turns"], start):
                self._around[turn["id"]] = range(max(at - _NEIGHBOURS, start), min(at + _NEIGHBOURS + 1, end))
                self._texts.append(turn["text"])
            self._around[session["id"]] = range(start, end)
        speakers = {turn["speaker"] for session in sessions for turn in session["turns"]}
        self._speakers = " ".join(speakers)
        # Such as "[phone 1]" or "Agent 7", whose number is no claim.
        self._numbered = sorted(filter(_NUMBERED_NAME.match, speakers), key=len, reverse=True)
        self._years = {int(date[:4]) for session in sessions if (date := session["date"])}

    def lacks(self, text: str, source_ids: Sequence[str] = ()) -> list[str]:
        """List the names and numbers of a memory that nobody said, as the memory writes them."""
        for speaker in self._numbered:
            text = text.replace(speaker, " | ")
        text = _LAYOUT.sub(" | ", text)
        unsaid = [name for name in _names_in(text) if not self._has_name(name)]
        for value, start, end in numbers_in(text):
            before, after = (
                content_words(text[max(start - 80, 0) : start]),
                content_words(text[end : end + 80]),
            )
            subject = {*before[-_SUBJECT_WORDS:], *after[:_SUBJECT_WORDS]}
            if not (self._is_a_likely_year(value) or self._has_number(value, source_ids, subject)):
                unsaid.append(text[start:end])
        return list(dict.fromkeys(unsaid))

    def _has_name(self, name: str) -> bool:
        return self._stems.issuperset(content_words(name)) or self._name_roots.issuperset(_roots(name))

    def _has_number(self, value: float, source_ids: Sequence[str], subject: set[str]) -> bool:
        saying = self._turns_by_number.get(value, set())
        if any(not saying.isdisjoint(self._around.get(source, ())) for source in source_ids):
            return True
        if saying and not source_ids and value > 12:  # Too rare to be there by chance.
            return True
        return any(not subject.isdisjoint(self._words_of_turn[at]) for at in saying)

    def _is_a_likely_year(self, value: float) -> bool:
        """Could "last year" or "ten years ago" have meant it? With no dates, any year could be meant."""
        if value not in _YEARS:
            return False
        gaps = (abs(year - value) for year in self._years)
        return not self._years or any(gap <= 1 or self._has_number(gap, (), {"year"}) for gap in gaps)

    @cached_property
    def _words_of_turn(self) -> list[frozenset[str]]:
        return [frozenset(content_words(text)) for text in self._texts]

    @cached_property
    def _words(self) -> set[str]:
        # Split as names are, so that "COVID19" and "C++" hold them.
        return set(_WORD.findall("\n".join([*self._texts, self._speakers, _STOCK_WORDS])))

    @cached_property
    def _stems(self) -> set[str]:
        return set(content_words(" ".join(self._words)))

    @cached_property
    def _name_roots(self) -> set[str]:
        return set(_roots(" ".join(filter(str.istitle, self._words))))

    @cached_property
    def _turns_by_number(self) -> dict[float, set[int]]:
        turns = defaultdict(set)
        for at, text in enumerate(self._texts):
            for value in numbers_meant_by(text):
                turns[value].add(at)
        return turns


def _names_in(text: str) -> Iterator[str]:
    for found in _CAPITALISED.finditer(text := f"\n{text}"):
        word, start = found[0], found.start()
        if not word[0].isupper():
            continue
        is_subject = _SAID_OF_A_NAME.match(text, found.end()) and not _ORDINARY_OPENER.fullmatch(word)
        if is_subject or not _OPENS_A_SENTENCE.search(text, max(start - 12, 0), start):
            yield word


def _roots(text: str) -> list[str]:
    return [_ADJECTIVE_ENDING.sub("", word) for word in content_words(text)]
