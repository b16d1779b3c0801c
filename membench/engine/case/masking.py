"""Replaces a case's ids with opaque ones, and maps them back to the data set's own."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from string import ascii_lowercase
from typing import Any

from membench.benchmarks.spool import in_time_order
from membench.engine.case.claims import Claims
from membench.engine.case.recitation import Recitations
from membench.models.tokens import estimate_tokens
from membench.records import Case, Question, Session, Turn, is_after
from membench.scoring.content import ContentTest
from membench.scoring.text import words_of

_EXCERPT_TURNS = 60
_EXCERPT_CHARACTERS = 4000
_TAGGED_ID = re.compile(r"[ts]\d+([a-z]{8})([a-z]{4})")


def new_id_tag() -> str:
    """Make a memory's id suffix: random letters, then a checksum that tells our ids from a vendor's."""
    letters = "".join(secrets.choice(ascii_lowercase) for _ in range(8))
    return letters + _check_letters(letters)


def _check_letters(letters: str) -> str:
    return "".join(ascii_lowercase[byte % 26] for byte in hashlib.sha256(letters.encode()).digest()[:4])


class MaskedHistory:
    """A history whose ids are a position and a tag, since data-set ids can give the answer away."""

    def __init__(self, case: Case, *, in_time: bool = False) -> None:
        """With `in_time`, a question sees no session that is dated after it."""
        self._number(case)
        self._in_time = in_time
        self.content = ContentTest(case)
        self.claims = Claims(case, self.content)
        self.recitations = Recitations(case)
        self._sessions = {session["id"]: session for session in case.sessions}
        sizes = (estimate_tokens(f"{turn['speaker']}: {turn['text']}") for _, turn in self._turns)
        self._tokens_up_to = list(accumulate(sizes, initial=0))
        self.tokens = self._tokens_up_to[-1]
        self._last_date = next(filter(None, (session["date"] for session in reversed(case.sessions))), None)
        self._use_tag("")

    def _number(self, case: Case) -> None:
        self.case = case
        self._turns = [(session, turn) for session in case.sessions for turn in session["turns"]]
        self._position = {turn["id"]: position for position, (_, turn) in enumerate(self._turns)}

    def tag_ids(self, tag: str) -> None:
        """Give the ids one memory's tag, which is empty for a memory that 0.1.0 stored."""
        if not tag:  # It numbered every history in the order of its dates, BEAM's too.
            self._number(replace(self.case, sessions=in_time_order(self.case.sessions)))
        self._use_tag(tag)

    def _use_tag(self, tag: str) -> None:
        self._tag = tag
        self._turn_ids = {self._mask(turn_id): turn_id for turn_id in self._position}
        self._session_ids = {f"s{at}{tag}": each["id"] for at, each in enumerate(self.case.sessions, 1)}

    def is_foreign(self, opaque_id: str) -> bool:
        """Whether membench gave this id to another memory."""
        match = _TAGGED_ID.fullmatch(opaque_id)
        return match is not None and match[1] + match[2] != self._tag and match[2] == _check_letters(match[1])

    def __len__(self) -> int:
        return len(self._turns)

    def seen_by(self, question: Question) -> int:
        """Return how many turns a system has been given when it is asked this question."""
        if not (self._in_time and question.asked_at):
            return len(self)
        later = (each for each in self.case.sessions if is_after(each["date"], question.asked_at))
        return next((self._position[each["turns"][0]["id"]] for each in later), len(self))

    def tokens_in(self, turns: int) -> int:
        """Return the estimated tokens in the history's first `turns` turns."""
        return self._tokens_up_to[turns]

    @cached_property
    def is_staged(self) -> bool:
        """Whether a question is asked before the history ends, so that it is loaded in parts."""
        return any(self.seen_by(question) < len(self) for question in self.case.questions)

    @cached_property
    def lines(self) -> set[str]:
        """Every line of every turn."""
        return {
            line.strip()
            for session in self.case.sessions
            for turn in session["turns"]
            for line in turn["text"].splitlines()
        }

    @cached_property
    def words(self) -> str:
        """The words of the history and of its questions, any of which a system may rightly repeat."""
        case = self.case
        turns = [turn for session in case.sessions for turn in session["turns"]]
        texts = [turn["text"] for turn in turns] + [question.text for question in case.questions]
        texts += {turn["speaker"] for turn in turns}
        return f" {' '.join(' '.join(words) for words in map(words_of, texts) if words)} "

    def masked(self) -> list[Session]:
        """Return a new copy of the sessions, with opaque ids and only the protocol's fields."""
        return [
            Session(
                id=opaque,
                date=session["date"],
                turns=[
                    Turn(
                        id=self._mask(turn["id"]),
                        speaker=turn["speaker"],
                        role=turn["role"],
                        text=turn["text"],
                    )
                    for turn in session["turns"]
                ],
            )
            for opaque, session in zip(self._session_ids, self.case.sessions, strict=True)
        ]

    def masked_between(self, start: int, end: int) -> list[Session]:
        """Return the masked sessions that begin from turn `start` and before turn `end`."""
        sessions = self.masked()
        if (start, end) == (0, len(self)):
            return sessions
        firsts = accumulate((len(session["turns"]) for session in sessions), initial=0)
        return [session for session, first in zip(sessions, firsts, strict=False) if start <= first < end]

    def masked_evidence(self, question: Question) -> list[str]:
        if question.evidence:
            return [self._mask(turn_id) for turn_id in question.evidence]
        return [opaque for opaque, own in self._session_ids.items() if own in question.evidence_sessions]

    def unmask(self, opaque_ids: Iterable[str]) -> tuple[list[str], list[str]]:
        """The turns and the whole sessions that these ids name. Unknown ids name nothing."""
        distinct = dict.fromkeys(opaque_ids)
        turns = [self._turn_ids[opaque] for opaque in distinct if opaque in self._turn_ids]
        return turns, [self._session_ids[opaque] for opaque in distinct if opaque in self._session_ids]

    def session_of(self, turn_id: str) -> str:
        return self.case.session_of_turn[turn_id]

    def text_of(self, turn_id: str) -> str:
        return self._turns[self._position[turn_id]][1]["text"]

    def by_session(self, turn_ids: Iterable[str], session_ids: Iterable[str]) -> dict[str, list[Turn]]:
        """The named turns, and every turn of the named sessions."""
        named: dict[str, list[Turn]] = {}
        for turn_id in turn_ids:
            session, turn = self._turns[self._position[turn_id]]
            named.setdefault(session["id"], []).append(turn)
        return named | {session_id: self._sessions[session_id]["turns"] for session_id in session_ids}

    def date_of(self, question: Question) -> str:
        """Return the date that the reader is told is today."""
        return question.asked_at or self._last_date or "unknown"

    def excerpt(self, question: Question) -> list[dict[str, Any]]:
        """The gold turns with a neighbour on each side, kept so that a run can be read without its data."""
        gold = {self._position[turn_id] for turn_id in question.evidence}
        shown = {
            near
            for position in gold
            for near in range(max(position - 1, 0), min(position + 2, len(self._turns)))
            if self._turns[near][0] is self._turns[position][0]
        }
        if not gold and question.evidence_sessions:
            named = question.evidence_sessions
            shown = gold = {at for at, (session, _) in enumerate(self._turns) if session["id"] in named}
        return [self._excerpt_turn(at, at in gold) for at in sorted(shown)[:_EXCERPT_TURNS]]

    def _excerpt_turn(self, position: int, gold: bool) -> dict[str, Any]:
        session, turn = self._turns[position]
        text = turn["text"]
        return {
            "id": turn["id"],
            "speaker": turn["speaker"],
            "text": text if len(text) <= _EXCERPT_CHARACTERS else text[:_EXCERPT_CHARACTERS] + " […]",
            "date": session["date"],
            "session": session["id"],
            "gold": gold,
        }

    def _mask(self, turn_id: str) -> str:
        return f"t{self._position[turn_id] + 1}{self._tag}"
