"""Chooses the failures and memories that a model looks at, and gathers the text that it is shown of each."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from membench.explaining.prompts import FAILURE_FINDINGS, FAILURE_TASK, MEMORY_FINDINGS, MEMORY_TASK, Inquiry
from membench.models.tokens import estimate_tokens
from membench.outcomes.columns import WRONG
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.data.memories import Remembered, closest_first, listings_by_case, read_remembered
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.listings import Listed, StoredMemory, read_listing
from membench.store.results import ResultDetail, as_question, get_detail, get_question
from membench.store.tables import QuestionRow, Run

SAMPLED = 20  # Unflagged memories of each system.
_NEAREST = 20
_PART_TOKENS = 2_500
_SHOWN_TOKENS = 8_000
_FEW_SOURCES = 4  # A memory with more names a whole batch of turns.
_NOTHING_TO_ASK = ("leak", "nothing_to_find", "bad_gold", "did_not_decline")


class Subject(NamedTuple):
    """A failure or memory to ask about. Every field but `inquiry` is a column of its `Opinion`."""

    system: str
    repeat: int
    case_id: str
    kind: str
    subject: str
    inquiry: Inquiry


class _Pick(NamedTuple):
    case_id: str
    repeat: int
    system: str
    kind: str
    subject: str


def choose_subjects(db: Database, run: Run, limit: int) -> tuple[list[Subject], int]:
    """Return the subjects, and how many failures and flagged memories the limit left out.

    Each contender gets at most `limit` of each kind. A higher limit keeps those of a lower one.
    """
    listings = {
        (each.case_id, each.repeat, each.system): each
        for of_case in listings_by_case(db, run).values()
        for each in of_case
    }
    contenders = {system.name for system in run.plan.systems if system.role == "contender"}
    groups: dict[tuple[str, str], list[_Pick]] = defaultdict(list)
    for pick in (*_failures(db, run), *_memories(db, run, listings.values(), limit)):
        if pick.system in contenders:
            groups[pick.system, pick.kind].append(pick)
    picks, left_out = [], 0
    for (_, kind), group in groups.items():
        picks += _drawn(group, min(limit, SAMPLED) if kind == "sampled" else limit)
        left_out += 0 if kind == "sampled" else max(len(group) - limit, 0)

    @lru_cache(maxsize=1)
    def remembered_in(listed: Listed) -> Remembered:
        return read_remembered(db, run.id, [listed])

    subjects = []
    for case_id, repeat, system, kind, subject in sorted(picks):
        listed = listings.get((case_id, repeat, system))
        remembered = remembered_in(listed) if listed and not listed.verbatim else None
        inquiry = None
        if kind != "failure":
            inquiry = _about_memory(remembered, system, subject) if remembered else None
        elif asked := get_question(db, run.id, subject):
            detail = get_detail(db, ResultKey(run.id, system, repeat, subject))
            inquiry = _about_failure(asked, detail, remembered) if detail else None
        if inquiry:
            subjects.append(Subject(system, repeat, case_id, kind, subject, inquiry))
    return sorted(subjects, key=lambda each: each.kind), left_out  # If money runs out, failures came first.


def _failures(db: Database, run: Run) -> Iterator[_Pick]:
    rows = Report.of_run(db, run).rows
    recorded = rows.recorded
    settled = np.isin(classify(rows), [list(CAUSES).index(name) for name in _NOTHING_TO_ASK])
    for at in np.flatnonzero((rows.outcome == WRONG) & ~settled):
        question, system = (
            recorded.questions[recorded["question"][at]],
            recorded.systems[recorded["system"][at]],
        )
        yield _Pick(question.case, int(recorded["repeat"][at]), system.name, "failure", question.id)


def _memories(db: Database, run: Run, listings: Iterable[Listed], limit: int) -> Iterator[_Pick]:
    """Yield a sample of each listing's memories, and every one that is flagged as unsupported."""
    for listed in listings:
        flagged = {each.text: bool(each.unsaid) for each in reversed(read_listing(db, run.id, listed))}
        picks = [
            _Pick(listed.case_id, listed.repeat, listed.system, "flagged" if is_flagged else "sampled", text)
            for text, is_flagged in flagged.items()
        ]
        yield from (pick for pick in picks if pick.kind == "flagged")
        yield from _drawn([pick for pick in picks if pick.kind == "sampled"], min(limit, SAMPLED))


def _drawn(picks: Sequence[_Pick], most: int) -> list[_Pick]:
    """Draw up to `most` picks by hash, so that every attempt and every system gets the same ones."""
    return sorted(picks, key=lambda each: hashlib.sha256(ascii(each[:2] + each[4:]).encode()).digest())[:most]


def _about_failure(asked: QuestionRow, detail: ResultDetail, remembered: Remembered | None) -> Inquiry | None:
    result = detail.result
    turns = sorted(asked.excerpt, key=lambda turn: not turn["gold"])
    said = _fitted(
        ((turn["id"], _dated(turn["date"], f"{turn['speaker']}: {turn['text']}")) for turn in turns),
        order=[turn["id"] for turn in asked.excerpt],
    )
    parts = {"conversation": said} if said else {}
    if remembered and not remembered.cuts:
        memories = remembered.memories[result.system]
        near = remembered.about(result.system, as_question(asked), closest=_NEAREST)
        closest = closest_first([each.text for each in memories], f"{asked.text} {asked.gold}")[:5]
        parts["stored"] = _fitted(
            (f"memory {at + 1}", _dated(memories[at].date, memories[at].text)) for at in (*closest, *near)
        )
    seen = [(rank, hit) for rank, hit in enumerate(detail.hits, 1) if not (hit["cut"] or hit.get("leak"))]
    facts = {"question": _dated(asked.record.get("asked_at"), asked.text), "gold": asked.gold}
    if result.hits_key:
        gold_first = sorted(seen, key=lambda each: not each[1]["gold"])
        passages = ((f"hit {rank}", _dated(hit["date"], hit["text"])) for rank, hit in gold_first)
        parts["shown"] = _fitted(passages, _SHOWN_TOKENS, [f"hit {rank}" for rank, _ in seen])
        if missing := len(seen) - len(parts["shown"]):
            facts["note"] = f"Of the {len(seen)} hits that were shown, {missing} are left out here."
    if not parts:
        return None
    if result.answer:
        parts["answer"] = _fitted([("answer", result.answer)])
    off = {"not_shown"} if "stored" in parts else {"not_stored"}
    off |= set() if "shown" in parts else {"not_shown", "not_retrieved"}
    findings = {
        name: finding
        for name, finding in FAILURE_FINDINGS.items()
        if name not in off and all(parts.get(part) for part in finding.quoting)
    }
    return Inquiry(FAILURE_TASK, findings, facts, parts)


def _about_memory(remembered: Remembered, system: str, text: str) -> Inquiry | None:
    memory = next((each for each in remembered.memories[system] if each.text == text), None)
    turns = {
        turn["id"]: _dated(turn.get("date") or session["date"], f"{turn['speaker']}: {turn['text']}")
        for session in remembered.case.sessions
        for turn in session["turns"]
    }
    if memory is None or len(turns) < remembered.turns:  # Its source may be among the turns not kept.
        return None
    ids = list(turns)
    passages = ((ids[at], turns[ids[at]]) for at in _likely_sources(remembered, memory, [*turns.values()]))
    parts = {
        "memory": _fitted([("memory", _dated(memory.date, text))]),
        "conversation": _fitted(passages, order=ids),
    }
    return Inquiry(MEMORY_TASK, MEMORY_FINDINGS, {}, parts)


def _likely_sources(remembered: Remembered, memory: StoredMemory, texts: Sequence[str]) -> Iterator[int]:
    """Yield the positions of the turns that a memory probably came from, the likeliest first."""
    named = set(memory.source_ids)
    sessions = enumerate(remembered.case.session_of_turn.items())
    cited = {at for at, ids in sessions if not named.isdisjoint(ids)}
    nearest = closest_first(texts, memory.text)
    sources = list(dict.fromkeys([*(at for at in nearest if at in cited), *sorted(cited)]))
    for at in (*sources[:_FEW_SOURCES], *nearest[:_FEW_SOURCES]):
        yield from (near for near in (at, at - 1, at + 1) if 0 <= near < len(texts))
    yield from sources


def _fitted(
    passages: Iterable[tuple[str, str]], tokens: int = _PART_TOKENS, order: Sequence[str] = ()
) -> dict[str, str]:
    """Take passages until `tokens` are used up, and return them by label, in `order` if it is given."""
    kept: dict[str, str] = {}
    for label, text in passages:
        if label in kept:
            continue
        if (size := estimate_tokens(text)) > tokens:
            if not kept:
                kept[label] = f"{text[: len(text) * tokens // size]} [the rest is left out]"
            break
        kept[label], tokens = text, tokens - size
    return {label: kept[label] for label in order or kept if label in kept}


def _dated(date: str | None, text: str) -> str:
    return f"({date[:10]}) {text}" if date else text
