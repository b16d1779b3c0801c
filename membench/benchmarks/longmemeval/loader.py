"""Reads LongMemEval's files, in which every question brings a history of its own."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.protocol import DataRequest, Dataset, Download, Identity
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.benchmarks.reading.mending import Tally, chat_turn, one_of, text_or_blank, unique_id
from membench.benchmarks.spool import spool
from membench.errors import InputError
from membench.records import Case, Question, Session, Turn, moment

REVISION = "98d7416c24c778c2fee6e6f3006e7a073259d48f"
LICENCE = "MIT"
QUESTIONS = 500
TYPES = (
    "single-session-user",
    "single-session-assistant",
    "single-session-preference",
    "multi-session",
    "temporal-reasoning",
    "knowledge-update",
)
_REME_FILE = "longmemeval_s_reme_cleaned.json"


def _official(name: str, sha256: str, size: int) -> Download:
    url = f"https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/{REVISION}/{name}"
    return Download(url, f"longmemeval/{name}", sha256, size)


DOWNLOADS = {
    "s": _official(
        "longmemeval_s_cleaned.json",
        "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442",
        277_383_467,
    ),
    "m": _official(
        "longmemeval_m_cleaned.json",
        "9d79e5524794a2e6900a3aa9cb7d9152c5a3e8319c9a87c25494ba1eacee495f",
        2_737_100_077,
    ),
    "oracle": _official(
        "longmemeval_oracle.json",
        "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c",
        15_388_478,
    ),
    "reme": Download(
        f"https://huggingface.co/datasets/agentscope-ai/ReMe_longmemeval_clean_s_v2/resolve/main/{_REME_FILE}",
        f"longmemeval/{_REME_FILE}",
    ),
}


def open_longmemeval(request: DataRequest) -> Dataset:
    path = locate(request, DOWNLOADS[request.variant or "s"])
    drop_future = request.options["drop_future"] == "true"
    tally = Tally()
    sizes: Counter[str] = Counter()

    def read() -> Iterator[Case]:
        for record in read_records(path):
            case = _case(record, tally, drop_future=drop_future)
            if drop_future and not case.sessions:
                tally["Questions left out because no session comes before them"] += 1
                continue
            (question,) = case.questions
            answerable = not question.unanswerable
            sizes.update(
                all=1, answerable=answerable, by_user=answerable and bool(question.details["user_evidence"])
            )
            yield case

    def revise(identity: Identity) -> Identity:
        denominators = (
            f"Of the file's {sizes['all']:,} questions, {sizes['answerable']:,} are no abstentions and count "
            f"for retrieval (470 of the full 500). The user_ figures count the {sizes['by_user']:,} of those "
            "with evidence in a user's turn, as the official retrieval script does (419 of 500)."
        )
        differs = identity.differs_from_pin or sizes["all"] != QUESTIONS
        return tally.noted(replace(identity, differs_from_pin=differs, notes=(*identity.notes, denominators)))

    return spool(request, _identify(path, request.variant), read, revise)


def _identify(path: Path, asked: str | None) -> Identity:
    sha256 = sha256_of(path)
    pinned = next((variant for variant, file in DOWNLOADS.items() if file.sha256 == sha256), None)
    if pinned:
        if asked not in {None, pinned}:
            raise InputError(f"{path} is LongMemEval's variant {pinned}, not {asked}. Leave --variant out.")
        return Identity("longmemeval", pinned, REVISION, sha256, True, LICENCE)
    if asked == "reme" or (asked is None and path.name == _REME_FILE):
        note = "ReMe's revision has other gold answers, so its scores do not compare with LongMemEval's own."
        return Identity("longmemeval", "reme", None, sha256, False, LICENCE, notes=(note,))
    return Identity("longmemeval", asked, None, sha256, False, LICENCE, differs_from_pin=True)


def _case(record: Record, tally: Tally, *, drop_future: bool) -> Case:
    question_id = record.text("question_id").strip()
    asked_at = record.child("question_date").as_date()
    sessions: list[Session] = []
    marked: list[tuple[Turn, str]] = []
    for session, evidence in _history(record, tally):
        if moment(str(session["date"])) > moment(asked_at):
            tally[f"Sessions dated after their question, {'dropped' if drop_future else 'kept'}"] += 1
            if drop_future:
                tally["Evidence turns dropped with their session, so no longer gold"] += len(evidence)
                continue
        sessions.append(session)
        marked += [(turn, session["id"]) for turn in evidence]

    named = dict.fromkeys(name.strip() for name in record.texts("answer_session_ids"))
    present = {session["id"] for session in sessions if session["turns"]}
    tally["Evidence sessions that are not in the history, dropped"] += len(named.keys() - present)
    question = Question(
        id=question_id,
        text=record.text("question").strip(),
        category=one_of(record.child("question_type"), record.text("question_type"), TYPES),
        gold=record.text("answer").strip(),
        evidence=tuple(turn["id"] for turn, _ in marked),
        evidence_sessions=tuple(name for name in named if name in present),
        asked_at=asked_at,
        unanswerable="_abs" in question_id,
        details={"user_evidence": {turn["id"]: name for turn, name in marked if turn["role"] == "user"}},
    )
    return Case(question_id, sessions, [question])


def _history(record: Record, tally: Tally) -> Iterator[tuple[Session, list[Turn]]]:
    """Yield each session, with those of its turns that are marked as evidence."""
    names, dates, chats = (
        record.items(field) for field in ("haystack_session_ids", "haystack_dates", "haystack_sessions")
    )
    if not len(names) == len(dates) == len(chats):
        raise record.error(
            f"it has {len(chats)} haystack_sessions, {len(names)} haystack_session_ids and "
            f"{len(dates)} haystack_dates. There must be as many of each."
        )
    given = [name.as_text().strip() for name in names]
    tally["Repeated session ids told apart by a ~ suffix"] += len(given) - len(set(given))
    # Sessions are named first, since turn 1 of the session "a" would take the id of the session "a_1".
    taken: set[str] = set()
    session_ids = [unique_id(name, taken) for name in given]
    for session_id, date, chat in zip(session_ids, dates, chats, strict=True):
        turns, evidence = [], []
        for position, message in enumerate(chat.elements(), 1):
            text = text_or_blank(message, "content")
            if not text:
                tally["Empty messages left out"] += 1
                continue
            turns.append(chat_turn(message, unique_id(f"{session_id}_{position}", taken), text))
            if _is_marked(message):
                evidence.append(turns[-1])
        yield Session(id=session_id, date=date.as_date(), turns=turns), evidence


def _is_marked(message: Record) -> bool:
    mark = message.text("has_answer", default="false")
    return mark != "false" and one_of(message, mark, ("true", "false", "1", "0")) in {"true", "1"}
