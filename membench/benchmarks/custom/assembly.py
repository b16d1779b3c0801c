"""Builds one case from its rows: sessions, speakers' roles, ids and evidence."""

import re
import unicodedata
from dataclasses import dataclass, field

from membench.benchmarks.custom.shapes import CustomQuestion, MessageRow
from membench.benchmarks.reading.fields import Record
from membench.errors import InputError
from membench.records import Case, Question, Session, Turn, moment
from membench.spec import repeated

UNCATEGORISED = "uncategorised"
_ROLES = dict.fromkeys(["user", "human", "customer"], "user") | dict.fromkeys(
    ["assistant", "ai", "bot", "gpt", "model", "agent"], "assistant"
)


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
        for position, (_, message) in enumerate(group.dated, 1):
            turn_id = message.id if message.id and not ids_restart else f"{name}:{message.id or position}"
            if turn_id in seen:
                raise InputError(f"{message.where}: its id is also that of {seen[turn_id].where}.")
            seen[turn_id] = message
            role = _stated_role(message) or ("user" if likeness(_speaker(message)) == user else "assistant")
            turns.append(Turn(id=turn_id, speaker=_speaker(message), role=role, text=message.text))
        sessions.append(Session(id=name, date=next((d for d, _ in group.dated if d), None), turns=turns))
    if not seen.keys().isdisjoint(names):  # Session 1 and message 1, say.
        for session in sessions:
            session["id"] = f"session_{session['id']}"
    session_of = {turn["id"]: session["id"] for session in sessions for turn in session["turns"]}
    asked = [_with_case_ids(row, seen) if row.thread else row for row in asked]
    questions = [_question(row, f"{case_id}#{at}", session_of, date_order) for at, row in enumerate(asked)]
    return Case(case_id, sessions, questions)


def _with_case_ids(row: CustomQuestion, turns: dict[str, MessageRow]) -> CustomQuestion:
    """Evidence uses the ids of the question's own conversation, which the person's others may repeat."""
    own = {turn: message for turn, message in turns.items() if message.conversation == row.thread}
    ids = {message.session.removeprefix(f"{row.thread}/"): message.session for message in own.values()}
    ids |= {turn.removeprefix(f"{row.thread}/"): turn for turn in own}
    ids |= {message.id: turn for turn, message in own.items() if message.id}

    def translated(entries: list[str]) -> list[str]:
        return [ids.get(name, name) for entry in entries for name in _split(entry, {*ids, *turns})]

    return row._replace(evidence=translated(row.evidence), outdated=translated(row.outdated))


def _group_by_session(messages: list[MessageRow], date_order: str | None) -> list[_SessionRows]:
    """Messages that name no session are grouped by day."""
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
    return Record(row.date, row.where).as_date(date_order) if row.date else None


def likeness(name: str) -> str:
    """What `Fact`, `fact.` and a full-width `fact` have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()).rstrip(".")


def _speaker(message: MessageRow) -> str:
    return message.speaker or message.role or "user"


def _stated_role(message: MessageRow) -> str | None:
    return _ROLES.get(likeness(message.role)) or _ROLES.get(likeness(_speaker(message)))


def _user_among(messages: list[MessageRow]) -> str:
    """Where roles are not given, the first person to speak is the user."""
    stated = (_speaker(message) for message in messages if _stated_role(message) == "user")
    unstated = (_speaker(message) for message in messages if not _stated_role(message))
    return likeness(next(stated, None) or next(unstated, ""))


def _question(
    row: CustomQuestion, auto_id: str, session_of: dict[str, str], date_order: str | None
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
    sessions = dict.fromkeys(session_of.get(name, name) for name in named)
    return Question(
        id=row.id or auto_id,
        text=row.text,
        category=row.category or UNCATEGORISED,
        gold=row.gold,
        evidence=turns,
        evidence_sessions=tuple(sessions) if len(turns) < len(named) else (),
        outdated=tuple(name for entry in row.outdated for name in _split(entry, known)),
        asked_at=_iso(row, date_order),
        unanswerable=row.unanswerable,
    )


def _split(entry: str, known: set[str]) -> list[str]:
    """`m1; m2`, `m1 m2` and `['m1', 'm2']` in one cell."""
    if entry.strip() in known:
        return [entry.strip()]
    parts = (part.strip(" []'\"") for part in re.split(r"[,;|\n]", entry))
    return [name for part in parts for name in ([part] if part in known else part.split())]
