"""Reads what the systems of a run remembered about one person, beside the conversation."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlmodel import col, func, select

from membench.adapters.support.chunking import turn_hit
from membench.records import Case, Question
from membench.scoring.content_words import content_words
from membench.store.database import Database
from membench.store.listings import Listed, StoredMemory, list_listings, read_conversation, read_listing
from membench.store.opinions import as_json, list_opinions
from membench.store.results import as_question
from membench.store.tables import Opinion, QuestionRow, Result, Run

FLAG_TITLES = {"unsupported": "Possibly unsupported", "duplicate": "Possible duplicates"}
SUSPICION = (
    "A flag is a suspicion, from words alone. Possibly unsupported: a memory has a name or number that "
    "nobody seems to have said. Possible duplicate: it has the same words as an earlier one."
)
NOTHING_KEPT = (
    "No system of this run has listed its memories. A system needs the method list_memories, and to have "
    "ingested a conversation under membench 0.3 or later."
)
_CLOSEST = 3


@dataclass(frozen=True)
class Remembered:
    """One conversation, and each system's memories of it. It needs no data set."""

    case: Case  # As far as it was kept, and without its questions.
    repeat: int
    turns: int  # In the whole conversation.
    listed: dict[str, Listed]  # By system, for those that list their memories.
    memories: dict[str, list[StoredMemory]]  # As far as they were kept.
    opinions: dict[tuple[str, str], Opinion]  # A model's, by system and the memory's text.

    @property
    def cuts(self) -> list[str]:
        """A sentence for each part that a size limit left incomplete."""
        parts = [("turns", len(self.case.session_of_turn), self.turns)]
        parts += [
            (f"memories of {name}", len(kept), self.listed[name].memories)
            for name, kept in self.memories.items()
        ]
        return [
            f"Only {kept:,} of the {whole:,} {what} were kept." for what, kept, whole in parts if kept < whole
        ]

    @cached_property
    def _session_of(self) -> dict[str, str]:
        return {session["id"]: session["id"] for session in self.case.sessions} | self.case.session_of_turn

    def session_of(self, memory: StoredMemory) -> str | None:
        """The session of the last source that it names."""
        return self._session_of.get(memory.source_ids[-1]) if memory.source_ids else None

    def citing(self, system: str, source_ids: Sequence[str]) -> list[int]:
        """Return the places in the listing of the memories that name these turns or sessions."""
        wanted = {*source_ids, *(self._session_of.get(source) for source in source_ids)}
        wanted.update(turn for turn, session in self.case.session_of_turn.items() if session in source_ids)
        return [at for at, each in enumerate(self.memories[system]) if not wanted.isdisjoint(each.source_ids)]

    def about(self, system: str, question: Question, closest: int = _CLOSEST) -> list[int]:
        """Return the places of the memories that cite a question's evidence, then the closest in words."""
        ranked = closest_first(
            [each.text for each in self.memories[system]], f"{question.text} {question.gold}"
        )
        citing = set(self.citing(system, question.evidence or question.evidence_sessions))
        return list(
            dict.fromkeys([*(at for at in ranked if at in citing), *sorted(citing), *ranked[:closest]])
        )

    def rows(self, system: str) -> Iterator[dict[str, Any]]:
        """Yield one system's memories as JSON. `number` counts from 1; `duplicate_of` is such a number."""
        for number, memory in enumerate(self.memories[system], 1):
            yield {
                "system": system,
                "case": self.case.id,
                "repeat": self.repeat,
                "number": number,
                "text": memory.text,
                "source_ids": list(memory.source_ids),
                "date": memory.date,
                "flags": memory.flags,
                "unsaid": list(memory.unsaid),
                "duplicate_of": None if memory.copy_of is None else memory.copy_of + 1,
                "opinion": as_json(self.opinions.get((system, memory.text))),
            }


def closest_first(texts: Sequence[str], wanted: str) -> list[int]:
    """Return the places of the texts that share a word with `wanted`. A rare word counts for more."""
    asked = set(content_words(wanted))
    shared = [asked.intersection(content_words(text)) for text in texts]
    uses = Counter(word for words in shared for word in words)
    weights = {word: math.log(1 + len(shared) / count) ** 2 for word, count in uses.items()}
    closeness = {at: math.fsum(map(weights.__getitem__, words)) for at, words in enumerate(shared) if words}
    return sorted(closeness, key=closeness.__getitem__, reverse=True)


def listings_by_case(db: Database, run: Run) -> dict[tuple[str, int], list[Listed]]:
    """Group a run's listings by case and repeat, in the order of its questions. It reads no text."""
    cases = dict(db.rows("SELECT case_id, min(position) FROM question WHERE run_id = ? GROUP BY 1", [run.id]))
    systems = {system["name"]: at for at, system in enumerate(run.plan_json["systems"])}
    grouped = defaultdict(list)
    for listed in sorted(
        list_listings(db, run.id), key=lambda each: (each.repeat, cases[each.case_id], systems[each.system])
    ):
        grouped[listed.case_id, listed.repeat].append(listed)
    return dict(grouped)


def read_remembered(db: Database, run_id: str, listings: Sequence[Listed]) -> Remembered:
    """Read one conversation and its memories, for some or all of one entry of `listings_by_case`."""
    case_id, repeat = listings[0].case_id, listings[0].repeat
    sessions, turns = read_conversation(db, run_id, case_id)

    def read(listed: Listed) -> list[StoredMemory]:
        if not listed.verbatim:
            return read_listing(db, run_id, listed)
        hits = (turn_hit(session, turn) for session in sessions for turn in session["turns"])
        return [StoredMemory(hit.text, hit.source_ids, hit.date) for hit in hits]

    by_system = {listed.system: listed for listed in listings}
    memories = {system: read(listed) for system, listed in by_system.items()}
    opinions = {
        (each.system, each.subject): each
        for each in list_opinions(db, run_id, case_id=case_id, repeat=repeat)
        if each.kind != "failure"
    }
    return Remembered(Case(case_id, sessions, []), repeat, turns, by_system, memories, opinions)


def answers_not_held(db: Database, run_id: str, remembered: Remembered) -> dict[str, list[Question]]:
    """Return, by system, the questions on this person whose answer none of its memories seems to hold."""
    query = (
        select(Result.system, QuestionRow)
        .where(QuestionRow.run_id == run_id, QuestionRow.case_id == remembered.case.id)
        .where(Result.run_id == run_id, Result.question_id == QuestionRow.id)
        .where(col(Result.system).in_(remembered.listed), Result.repeat == remembered.repeat)
        .where(func.json_extract(Result.scores, "$.answer_stored") == 0)
        .order_by(col(QuestionRow.position))
    )
    questions: dict[str, list[Question]] = {system: [] for system in remembered.listed}
    with db.read() as session:
        for system, row in session.exec(query):
            questions[system].append(as_question(row))
    return questions
