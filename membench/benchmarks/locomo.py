"""LoCoMo: ten long conversations between two people, from the official file or a mirror."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.protocol import (
    UNCATEGORISED,
    Benchmark,
    DataRequest,
    Dataset,
    Download,
    Identity,
    PublishedFigure,
)
from membench.benchmarks.reading.fields import Record, field_key
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.benchmarks.reading.mending import Tally, text_or_blank, unpacked
from membench.benchmarks.spool import spool
from membench.records import Case, Question, Session, Turn
from membench.scoring.rules import Rules
from membench.scoring.text import locomo_f1

REVISION = "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376"
LICENCE = "CC BY-NC 4.0 (non-commercial use only)"
DOWNLOAD = Download(
    url=f"https://raw.githubusercontent.com/snap-research/locomo/{REVISION}/data/locomo10.json",
    path="locomo/locomo10.json",
    sha256="79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
    size=2_805_274,
)
ERRATA = Download(
    url="https://raw.githubusercontent.com/dial481/locomo-audit/"
    "9493fb4b4af4256ed17a18e8fd0b3cfdeec29539/errors.json",
    path="locomo/errors.json",
    sha256="f298ef46263fada20688a1d672be37d4f488c6da3b19343eea55ae5c1b5fe55e",
    size=150_552,
)
# The numbers are the data's own, which is not the order in which the paper lists the categories.
CATEGORY_IDS = {"multi_hop": "1", "temporal": "2", "open_domain": "3", "single_hop": "4", "adversarial": "5"}
NOT_MENTIONED = "Not mentioned in the conversation."
TEMPORAL_HINT = "Work out the answer from the dates of the conversation; an approximate date will do."

_CATEGORIES = {field_key(alias): name for name, number in CATEGORY_IDS.items() for alias in (name, number)}
_SESSION_KEY = re.compile(r"session(\d{1,9})")
_TURN_ID = re.compile(r"D:?0*(\d+):0*(\d+)")


class LocomoRules(Rules):
    def pose(self, question: Question) -> str:
        return f"{question.text} {TEMPORAL_HINT}" if question.category == "temporal" else question.text

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        number = CATEGORY_IDS.get(question.category, CATEGORY_IDS["single_hop"])
        return {"f1": locomo_f1(answer, question.gold, int(number))}


def open_locomo(request: DataRequest) -> Dataset:
    path = locate(request, DOWNLOAD)
    sha256 = sha256_of(path)
    pinned = sha256 == DOWNLOAD.sha256
    revision = REVISION if pinned else None
    return spool_conversations(
        request,
        path,
        Identity("locomo", None, revision, sha256, pinned, LICENCE, differs_from_pin=not pinned),
    )


def spool_conversations(request: DataRequest, path: Path, identity: Identity) -> Dataset:
    """Read a file in LoCoMo's own shape, in that of its mirrors, or in Mem0's flat one."""
    tally = Tally()

    def read() -> Iterator[Case]:
        for number, record in enumerate(read_records(path)):
            if _is_keyed(record):
                yield from (_case(each, key, tally) for key, each in record.entries())
            else:
                yield _case(record, f"conv-{number}", tally)

    return spool(request, identity, read, tally.noted)


def _is_keyed(record: Record) -> bool:
    """Whether the record is Mem0's flat file: one object, with each conversation under its number."""
    return bool(record.value) and all(
        isinstance(each.value, dict) and each.has("conversation") for _, each in record.entries()
    )


def _case(record: Record, default_id: str, tally: Tally) -> Case:
    case_id = record.text("sample_id", "conversation_id", "id", default=default_id).strip()
    # Mirrors on the hub often hold their nested fields as JSON text.
    history = record if record.has("sessions") else unpacked(record.child("conversation"))
    sessions = read_sessions(history, tally)
    turn_ids = {turn["id"] for session in sessions for turn in session["turns"]}
    # Questions have no ids and some repeat word for word, so their position names them.
    questions = [
        _question(entry, f"{case_id}#{position}", turn_ids, tally)
        for position, entry in enumerate(unpacked(record.child("qa", "questions", "question")).elements())
    ]
    return Case(case_id, sessions, questions)


def read_sessions(history: Record, tally: Tally) -> list[Session]:
    """Read the sessions of a `conversation` field."""
    first_speaker = "" if isinstance(history.value, list) else history.text("speaker_a", default="").strip()
    sessions: list[Session] = []
    for number, session_id, date, messages in _raw_sessions(history):
        turns = []
        for position, message in enumerate(messages, 1):
            speaker = message.text("speaker", "role", default="user").strip()
            first_speaker = first_speaker or speaker
            turn = _turn(message, f"D{number}:{position}", speaker, first_speaker)
            tally["Empty messages left out"] += not turn["text"]
            turns += [turn] if turn["text"] else []
        sessions.append(Session(id=session_id, date=date, turns=turns))
    return sessions


def _raw_sessions(history: Record) -> Iterator[tuple[int, str, str | None, list[Record]]]:
    if isinstance(history.value, list):  # Flat: the messages of a session share its timestamp.
        runs = groupby(history.elements(), lambda message: message.child("timestamp").as_date())
        for number, (timestamp, messages) in enumerate(runs, 1):
            yield number, f"session_{number}", timestamp, list(messages)
        return
    if history.has("sessions"):
        for number, session in enumerate(unpacked(history.child("sessions")).elements(), 1):
            date = session.date("date", "date_time", "timestamp")
            yield number, f"session_{number}", date, session.items("dialog", "turns", "dialogue", "messages")
        return
    matches = (_SESSION_KEY.fullmatch(field_key(key)) for key, _ in history.entries())
    # A date without a session is ignored: conv-26 has sixteen of them.
    for number in sorted(int(match[1]) for match in matches if match):
        name = f"session_{number}"
        yield number, name, history.date(f"{name}_date_time"), history.items(name, required=False)


def _turn(message: Record, default_id: str, speaker: str, first_speaker: str) -> Turn:
    caption = message.text("blip_caption", default="").strip()
    text = (
        message.text("text", "content", default="").strip()
        if caption
        else text_or_blank(message, "text", "content")
    )
    by_order = "user" if speaker == first_speaker else "assistant"
    return Turn(
        id=message.text("dia_id", "id", default=default_id).strip(),
        speaker=speaker,
        role=speaker if speaker in {"user", "assistant"} else by_order,
        text=f"{text} [shares {caption}]".strip() if caption else text,
    )


def _question(entry: Record, question_id: str, turn_ids: set[str], tally: Tally) -> Question:
    given = entry.text("category", default=UNCATEGORISED)
    category = given if given == UNCATEGORISED else _CATEGORIES.get(field_key(given))
    tally["Questions without a category"] += category == UNCATEGORISED
    if category is None:
        raise entry.error(f"the category {given[:40]!r} is not 1 to 5, nor one of {', '.join(CATEGORY_IDS)}.")
    # `adversarial_answer` is the trap, never the gold. Two adversarial questions have a real answer too.
    unanswerable = category == "adversarial" and not entry.has("answer", "a")
    return Question(
        id=question_id,
        text=entry.text("question", "q").strip(),
        category=category,
        gold=NOT_MENTIONED if unanswerable else entry.text("answer", "a").strip(),
        evidence=_evidence(_evidence_ids(entry), turn_ids, tally),
        unanswerable=unanswerable,
    )


def _evidence_ids(entry: Record) -> list[str]:
    """Return a question's evidence ids, which may be listed as ids or as objects that have one."""
    items = entry.one_or_many("evidence")
    return [item.text("id", "dia_id") if isinstance(item.value, dict) else item.as_text() for item in items]


def _evidence(entries: list[str], turn_ids: set[str], tally: Tally) -> tuple[str, ...]:
    """Mend ids such as `D8:6; D9:17`, `D:11:26` and `D30:05`, and drop those that name no turn."""
    found = []
    for entry in map(str.strip, entries):
        if entry in turn_ids:
            found.append(entry)
            continue
        named = [f"D{session}:{turn}" for session, turn in _TURN_ID.findall(entry)]
        real = [turn for turn in named if turn in turn_ids]
        fate = "Misspelt evidence entries mended" if real else "Evidence entries that name no turn, dropped"
        tally[fate] += 1
        found += real
    return tuple(dict.fromkeys(found))


_PAPER = "Maharana et al. 2024, table 2 (all five categories)"
_JUDGED = "judge pass rate"
_AUDIT = "dial481/locomo-audit (lenient judge)"
_LISTED = "as listed in statefulmemory's documentation; harnesses differ"

BENCHMARK = Benchmark(
    name="locomo",
    title="LoCoMo",
    summary="Two people talk over months; questions need one turn, several, dates or general knowledge.",
    size="10 conversations, 1,540 questions, 2.8 MB",
    licence=LICENCE,
    citation="Maharana et al. 2024, Evaluating Very Long-Term Conversational Memory of LLM Agents",
    open=open_locomo,
    rules=LocomoRules(),
    standard_questions=1540,
    categories=tuple(CATEGORY_IDS),
    category_ids=CATEGORY_IDS,
    optional_categories=("adversarial",),
    downloads=lambda variant: (DOWNLOAD,),
    errata=ERRATA,
    published=(
        PublishedFigure("Human", 0.879, "token F1", _PAPER),
        PublishedFigure("GPT-4-turbo", 0.516, "token F1", _PAPER),
        PublishedFigure("GPT-3.5-turbo-16K", 0.359, "token F1", _PAPER),
        PublishedFigure("Full context, gpt-4o-mini", 0.743, _JUDGED, _AUDIT),
        PublishedFigure("Full context, gpt-4.1-mini, short answers", 0.820, _JUDGED, _AUDIT),
        PublishedFigure("Full context, gpt-4.1-mini, step by step", 0.926, _JUDGED, _AUDIT),
        PublishedFigure("Mem0", 0.669, _JUDGED, _LISTED),
        PublishedFigure("engram-lite", 0.683, _JUDGED, _LISTED),
        PublishedFigure("ENGRAM (paper)", 0.776, _JUDGED, _LISTED),
        PublishedFigure("Engram (marketing)", 0.80, _JUDGED, _LISTED),
    ),
)
