"""Replaces a case's ids with opaque ones, and maps them back to the data set's own."""

from collections.abc import Iterable
from typing import Any

from membench.models.tokens import estimate_tokens
from membench.records import Case, Question, Session, Turn

_EXCERPT_TURNS = 60
_EXCERPT_CHARACTERS = 4000


class MaskedHistory:
    """A history whose ids are only positions, since data-set ids can give the answer away ("answer_...")."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._turns = [(session, turn) for session in case.sessions for turn in session["turns"]]
        self._position = {turn["id"]: position for position, (_, turn) in enumerate(self._turns)}
        self._turn_ids = {f"t{position + 1}": turn_id for turn_id, position in self._position.items()}
        self._session_ids = {f"s{number}": session["id"] for number, session in enumerate(case.sessions, 1)}
        self.tokens = sum(estimate_tokens(f"{turn['speaker']}: {turn['text']}") for _, turn in self._turns)
        self._last_date = max((session["date"] or "" for session in case.sessions), default="")

    def __len__(self) -> int:
        return len(self._turns)

    def masked(self) -> list[Session]:
        """A fresh copy, with nothing but the fields of the protocol."""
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
        return self._turns[self._position[turn_id]][0]["id"]

    def date_of(self, question: Question) -> str:
        """The reader's "today"."""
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
        return f"t{self._position[turn_id] + 1}"
