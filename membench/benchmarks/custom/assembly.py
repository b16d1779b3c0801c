"""Builds one case from its rows: sessions, speakers' roles, ids and evidence."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from membench.benchmarks.custom.shapes import CustomQuestion, MessageRow
from membench.benchmarks.protocol import UNCATEGORISED
from membench.benchmarks.reading.dates import DAY_FIRST, MONTH_FIRST, AmbiguousDate, BadDate, to_iso
from membench.benchmarks.reading.mending import unique_id
from membench.errors import InputError
from membench.records import Case, Question, Session, Turn, is_after, moment
from membench.spec import repeated

_PAUSE = timedelta(minutes=30)


@dataclass
class _SessionRows:
    name: str  # As the file gives it, if it does.
    dated: list[tuple[str | None, MessageRow]] = field(default_factory=list)


def build_case(
    case_id: str, messages: list[MessageRow], asked: list[CustomQuestion], date_order: str | None
) -> Case:
    groups = _group_by_session(messages, date_order)
    names = [group.name or f"session_{number}" for number, group in enumerate(groups, 1)]
    ids_restart = bool(repeated(message.id for message in messages if message.id))
    user = _user_among([message for group in groups for _, message in group.dated])
    seen: dict[str, MessageRow] = {}
    sessions = []
    for name, group in zip(names, groups, strict=True):
        turns = []
        for position, (date, message) in enumerate(group.dated, 1):
            turn_id = message.id if message.id and not ids_restart else f"{name}:{message.id or position}"
            if turn_id in seen:
                raise InputError(f"{message.where}: its id is also that of {seen[turn_id].where}.")
            seen[turn_id] = message
            role = message.role or ("user" if likeness(message.speaker) == user else "assistant")
            turns.append(Turn(id=turn_id, speaker=message.speaker, role=role, text=message.text))
            if date:
                turns[-1]["date"] = date
        sessions.append(Session(id=name, date=next((d for d, _ in group.dated if d), None), turns=turns))
    if not seen.keys().isdisjoint(names):  # Session 1 and message 1, say.
        for session in sessions:
            session["id"] = f"session_{session['id']}"
    taken = {*seen, *(session["id"] for session in sessions)}
    asked_on = {_iso(row, date_order) for row in asked}
    sittings = {session["id"]: list(_sittings(session, taken, asked_on)) for session in sessions}
    session_of = {turn["id"]: session["id"] for session in sessions for turn in session["turns"]}
    latest = {
        name: value for group in groups for _, m in group.dated for name, value in (m.segments or {}).items()
    }
    asked = [_with_case_ids(row, seen) if row.thread else row for row in asked]
    asked = [row._replace(segments=latest | (row.segments or {})) for row in asked]
    questions = [
        _question(row, f"{case_id}#{at}", session_of, sittings, date_order) for at, row in enumerate(asked)
    ]
    return Case(case_id, [sitting for parts in sittings.values() for sitting in parts], questions)


def _sittings(session: Session, taken: set[str], asked_on: set[str | None]) -> Iterator[Session]:
    """Cut a session wherever it resumes on another day or a question is asked.

    Each part is a sitting. A turn keeps its own date only where that differs from its sitting's.
    """
    sitting = Session(id=session["id"], date=session["date"], turns=[])
    previous = session["date"]
    for turn in session["turns"]:
        date = turn.pop("date", None) or previous
        is_other_day = date and sitting["date"] and date[:10] != sitting["date"][:10]
        resumes = is_other_day and date and previous and abs(moment(date) - moment(previous)) >= _PAUSE
        if resumes or (
            date != previous and any(is_after(date, at) != is_after(previous, at) for at in asked_on)
        ):
            yield sitting
            sitting = Session(id=unique_id(session["id"], taken), date=date, turns=[])
        if date and date != sitting["date"]:
            turn["date"] = date
        sitting["turns"].append(turn)
        previous = date
    yield sitting


def _with_case_ids(row: CustomQuestion, turns: dict[str, MessageRow]) -> CustomQuestion:
    """Translate a question's evidence from the ids of its own conversation to those of the person's case."""
    own = {turn: message for turn, message in turns.items() if message.conversation == row.thread}
    ids = {message.session.removeprefix(f"{row.thread}/"): message.session for message in own.values()}
    ids |= {turn.removeprefix(f"{row.thread}/"): turn for turn in own}
    ids |= {message.id: turn for turn, message in own.items() if message.id}

    def translated(entries: list[str]) -> list[str]:
        return [ids.get(name, name) for entry in entries for name in _split(entry, {*ids, *turns})]

    return row._replace(evidence=translated(row.evidence), outdated=translated(row.outdated))


def _group_by_session(messages: list[MessageRow], date_order: str | None) -> list[_SessionRows]:
    """Group messages by the session that they name, and by day where they name none."""
    dated = [(_iso(message, date_order), message) for message in messages]
    if all(date for date, _ in dated):
        dated.sort(key=lambda pair: moment(pair[0] or ""))
    groups: dict[tuple[str, ...], _SessionRows] = {}
    key: tuple[str, ...] = ()
    day = record = None
    for date, message in dated:
        if message.session:
            key = (message.session,)
        elif message.record != record or (date and date[:10] != day):
            key = (message.record, (date or "")[:10])
        day, record = date[:10] if date else day, message.record
        groups.setdefault(key, _SessionRows(message.session)).dated.append((date, message))
    return list(groups.values())


def _iso(row: MessageRow | CustomQuestion, date_order: str | None) -> str | None:
    try:
        return to_iso(row.date, date_order) if row.date else None
    except BadDate as error:
        option = f" Or set the benchmark option date_order to {DAY_FIRST} or {MONTH_FIRST}."
        raise InputError(f"{row.where}: {error}{option * isinstance(error, AmbiguousDate)}") from None


def likeness(name: str) -> str:
    """Reduce a name to a form in which `Fact`, `fact.` and a full-width `fact` are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()).rstrip(".")


def _user_among(messages: list[MessageRow]) -> str:
    """Return the speaker who is the user. Where no role says so, it is the first to speak."""
    stated = (message.speaker for message in messages if message.role == "user")
    unstated = (message.speaker for message in messages if not message.role)
    return likeness(next(stated, None) or next(unstated, ""))


def _question(
    row: CustomQuestion,
    auto_id: str,
    session_of: dict[str, str],
    sittings: dict[str, list[Session]],
    date_order: str | None,
) -> Question:
    known = {*session_of, *session_of.values()} if row.evidence else set()
    named = list(dict.fromkeys(name for entry in row.evidence for name in _split(entry, known)))
    if unknown := [name for name in named if name not in known]:
        raise InputError(
            f"{row.where}: the evidence {unknown[0][:60]!r} is not the id of a session or a message with "
            f"text in the conversation {row.conversation!r}. "
            f"Its messages' ids begin {', '.join(list(session_of)[:5])}."
        )
    turns = tuple(name for name in named if name in session_of)
    asked_at = _iso(row, date_order)
    sessions: dict[str, None] = {}
    for name in named:
        earlier = [
            sitting["id"]
            for sitting in sittings[session_of.get(name, name)]
            if not is_after(sitting["date"], asked_at)
            and (name not in session_of or any(turn["id"] == name for turn in sitting["turns"]))
        ]
        if not earlier:
            raise InputError(
                f"{row.where}: the evidence {name[:60]!r} is dated after the question, which sees no later "
                "message. Correct the question's date, or leave it out."
            )
        sessions |= dict.fromkeys(earlier)
    return Question(
        id=row.id or auto_id,
        text=row.text,
        category=row.category or UNCATEGORISED,
        gold=row.gold,
        evidence=turns,
        evidence_sessions=tuple(sessions) if len(turns) < len(named) else (),
        outdated=tuple(name for entry in row.outdated for name in _split(entry, known)),
        asked_at=asked_at,
        unanswerable=row.unanswerable,
        segments=row.segments or {},
    )


def _split(entry: str, known: set[str]) -> list[str]:
    """Split a cell such as `m1; m2`, `m1 m2` or `['m1', 'm2']` into ids."""
    if entry.strip() in known:
        return [entry.strip()]
    parts = (part.strip(" []'\"") for part in re.split(r"[,;|\n]", entry))
    return [name for part in parts for name in ([part] if part in known else part.split())]
