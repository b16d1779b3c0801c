"""Reads PersonaMem's table of questions and its file of shared contexts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.downloading.sources import HUB_PREFIX, existing
from membench.benchmarks.protocol import (
    MULTIPLE_CHOICE,
    DataRequest,
    Dataset,
    Download,
    Identity,
    QuestionRef,
)
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of, sha256_of_all
from membench.benchmarks.reading.mending import Tally, chat_turn, text_or_blank, unpacked
from membench.benchmarks.spool import spool
from membench.errors import InputError
from membench.records import Case, Question, Session

LICENCE = "MIT"
REVISION = "fd7c30f071d5c2ee2a211506783be222d7b6002e"
DEFAULT_SIZE = "32k"
QUESTIONS = {"32k": 589, "128k": 2727, "1M": 2674}
_SHA256 = {
    "questions_32k.csv": "cccd34cf53e0bc4d9536c04cff5ca045156d9a4e227e83327112482840bbc93c",
    "shared_contexts_32k.jsonl": "217247ebfec9e8442fc53570c795ab69f21aad08745f7de78d9beab51b122d4a",
}
_SITE = f"https://huggingface.co/datasets/bowen-upenn/PersonaMem-v1/resolve/{REVISION}"
_END = "end_index_in_shared_context"
_COLUMNS = ("question_id", "user_question_or_message", "all_options", "correct_answer", _END)
_LABELS = ["(a)", "(b)", "(c)", "(d)"]
_OVERLAP = (
    "Each history is a context cut off where its questions are asked. Histories from one context overlap, "
    "but the intervals treat them as independent, and so may be too narrow."
)


def downloads(size: str) -> list[Download]:
    return [Download(f"{_SITE}/{name}", f"personamem/{name}", _SHA256.get(name)) for name in _names(size)]


def open_personamem(request: DataRequest) -> Dataset:
    size, files = _files(request)
    pinned = list(map(sha256_of, files)) == [download.sha256 for download in downloads(size)]
    revision = REVISION if pinned or request.data is None else None
    identity = Identity("personamem", size, revision, sha256_of_all(files), pinned, LICENCE)
    asked: dict[str, list[Question]] = defaultdict(list)
    tally = Tally()

    def read() -> Iterator[Case]:
        for row in read_records(files[0], _COLUMNS):
            asked[row.text("shared_context_id")].append(_question(row))
        missing = set(asked)
        for line in read_records(files[1]):
            for name, messages in line.entries():
                missing.discard(name)
                yield _context(name, messages, asked.get(name, []), tally)
        if missing:
            raise InputError(f"{files[1]} lacks the context {min(missing)!r}, which {files[0].name} names.")

    def revise(identity: Identity) -> Identity:
        questions = [question for group in asked.values() for question in group]
        standard = pinned if size == DEFAULT_SIZE else len(questions) == QUESTIONS[size]
        notes = (_chance(questions), _OVERLAP)
        return tally.noted(replace(identity, differs_from_pin=not standard, notes=notes))

    return _CutContexts(spool(request, identity, read, revise))


def _names(size: str) -> tuple[str, str]:
    return f"questions_{size}.csv", f"shared_contexts_{size}.jsonl"


def _files(request: DataRequest) -> tuple[str, list[Path]]:
    if request.data is None:
        size = request.variant or DEFAULT_SIZE
        return size, [fetch(download, request.home, request.progress) for download in downloads(size)]
    sizes = [request.variant] if request.variant else list(QUESTIONS)
    if not request.data.startswith(HUB_PREFIX):
        path = existing(request.data)
        for size in sizes:
            files = [(path if path.is_dir() else path.parent) / name for name in _names(size)]
            if all(map(Path.is_file, files)) and (path.is_dir() or path in files):
                return size, files
    wanted = " and ".join(_names(sizes[0]))
    raise InputError(f"{request.data} is not PersonaMem's data. Give the folder of {wanted}.")


def _question(row: Record) -> Question:
    options = [option.as_text().strip() for option in unpacked(row.child("all_options")).elements()]
    labels = [option[:3].lower() for option in options]
    if len(labels) < 2 or labels != _LABELS[: len(labels)]:
        raise row.error("all_options must list two to four replies that start (a), (b) and so on.")
    letter = row.text("correct_answer").lower().strip("() ")
    if f"({letter})" not in labels:
        raise row.error(f"the correct_answer {letter[:40]!r} is none of {', '.join(labels)}.")
    end = row.text(_END)
    if not (end.isdecimal() and len(end) < 10):
        raise row.error(f"{_END} must be a count of messages, not {end[:40]!r}.")
    return Question(
        id=row.text("question_id"),
        text=row.text("user_question_or_message"),
        category=row.text("question_type"),
        gold=options[labels.index(f"({letter})")],
        details={"options": options, "letter": letter, "end": int(end)},
    )


def _context(name: str, messages: Record, questions: list[Question], tally: Tally) -> Case:
    """Read a shared context as a case. A turn's id is its index, and each system message opens a session."""
    sessions: list[Session] = []
    for index, message in enumerate(messages.elements()):
        turn = chat_turn(message, str(index), text_or_blank(message, "content"))
        tally["Empty messages left out"] += not turn["text"]
        if not sessions or turn["speaker"] == "system":
            sessions.append(Session(id=f"session_{len(sessions) + 1}", date=None, turns=[]))
        sessions[-1]["turns"] += [turn] if turn["text"] else []
    if questions and not _before(min(question.details["end"] for question in questions), sessions):
        raise messages.error("a question about this context is asked before its first message.")
    return Case(name, sessions, questions)


def _before(end: int, sessions: list[Session]) -> list[Session]:
    cut = ((session, [turn for turn in session["turns"] if int(turn["id"]) < end]) for session in sessions)
    return [Session(id=session["id"], date=None, turns=turns) for session, turns in cut if turns]


def _chance(questions: list[Question]) -> str:
    chance = fmean(1 / len(question.details["options"]) for question in questions)
    letter, count = Counter(question.details["letter"] for question in questions).most_common(1)[0]
    longest = fmean(question.gold == max(question.details["options"], key=len) for question in questions)
    return (
        f"{MULTIPLE_CHOICE} the chance level is {chance:.0%}. On the whole data set, always choosing "
        f"({letter}) scores {count / len(questions):.1%}, and choosing the longest option {longest:.1%}."
    )


class _CutContexts:
    """Has a case, `context@end`, for each point at which questions are asked. A context is stored once."""

    def __init__(self, contexts: Dataset) -> None:
        self._contexts = contexts
        self.identity = contexts.identity
        self._asked: dict[str, list[Question]] = {}
        self.questions: list[QuestionRef] = []
        for name in dict.fromkeys(ref.case for ref in contexts.questions):
            for question in contexts.questions_of(name):
                case_id = f"{name}@{question.details['end']}"
                self._asked.setdefault(case_id, []).append(question)
                self.questions.append(QuestionRef(question.id, case_id, question.category))

    def questions_of(self, case_id: str) -> list[Question]:
        return list(self._asked[case_id])

    def case(self, case_id: str) -> Case:
        name, _, end = case_id.rpartition("@")
        sessions = _before(int(end), self._contexts.case(name).sessions)
        return Case(case_id, sessions, self.questions_of(case_id))
