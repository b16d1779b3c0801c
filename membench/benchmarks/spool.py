"""Validates a source in one pass, and writes its cases to a file for random access.

The file holds, for each case, a line of sessions and a line of questions; then a line with the index;
then the index's offset. It is reused while the data, the options and the loaders' code are unchanged.
"""

import hashlib
import json
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from membench import records
from membench.benchmarks.protocol import DataRequest, Dataset, Identity, QuestionRef
from membench.benchmarks.reading.decoding import clean
from membench.benchmarks.reading.files import sha256_of_all
from membench.benchmarks.reading.mending import Tally
from membench.errors import InputError
from membench.records import Case, Question, Session, moment
from membench.spec import repeated

KEPT_FILES = 12
_KEPT_SECONDS = 30 * 86_400
_OFFSET_BYTES = 8
_TUPLE_FIELDS = ("evidence", "evidence_sessions", "outdated")


def spool(
    request: DataRequest,
    identity: Identity,
    read: Callable[[], Iterable[Case]],
    revise: Callable[[Identity], Identity] = lambda identity: identity,
    *,
    keep_order: bool = False,
) -> Dataset:
    """Return the data set from its prepared file, and write that file first if there is none.

    Only then is `read` called, and after it `revise`, which adds to the identity what reading showed.
    Sessions are sorted by date unless `keep_order` is set.
    """
    identity = replace(identity, options=dict(identity.options or request.options))
    key = json.dumps([asdict(identity), request.variant, dict(request.options), _code_sha256()])
    folder = request.home / "prepared"
    path = folder / f"{identity.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.cases"
    with suppress(OSError, ValueError, KeyError, TypeError):  # Absent or damaged: prepare it again.
        os.utime(path)
        return SpooledDataset(path)
    part = path.with_suffix(f".{os.getpid()}.{uuid.uuid4().hex}.part")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with part.open("wb") as file:
            _write(file, request, read(), lambda: revise(identity), keep_order=keep_order)
        with suppress(PermissionError):  # On Windows, another process has the same file open.
            part.replace(path)
        dataset = SpooledDataset(path)
    except OSError as error:
        raise InputError(f"Cannot prepare the data in {folder}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            part.unlink()
    _prune(folder)
    return dataset


def remove_prepared(home: Path, in_use: Collection[str]) -> None:
    """Remove the prepared copies of all data but the public benchmarks and those with these hashes."""
    for path in (home / "prepared").glob("*.cases"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            identity = SpooledDataset(path).identity
            if identity.pinned or identity.sha256 in in_use:
                continue
        path.unlink(missing_ok=True)
    for path in _abandoned(home / "prepared"):
        path.unlink(missing_ok=True)


def _abandoned(folder: Path) -> list[Path]:
    """Return the unfinished prepared files whose process has ended."""
    import psutil

    alive = {f".{pid}" for pid in psutil.pids()}
    return [path for path in folder.glob("*.part") if not alive & set(path.suffixes)]


class SpooledDataset:
    """A data set whose cases are read on demand from a local file."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")  # Held open, so that pruning cannot take it from a long run.
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._file.seek(-_OFFSET_BYTES, os.SEEK_END)
        index = self._line_at(int.from_bytes(self._file.read(), signed=True))
        self.identity = Identity(**index["identity"] | {"notes": tuple(index["identity"]["notes"])})
        self.questions: Sequence[QuestionRef] = [QuestionRef(*ref) for ref in index["questions"]]
        self._offsets: dict[str, list[int]] = index["cases"]

    def questions_of(self, case_id: str) -> list[Question]:
        return [
            Question(**row | {name: tuple(row[name]) for name in _TUPLE_FIELDS})
            for row in self._line_at(self._offsets[case_id][1])
        ]

    def case(self, case_id: str) -> Case:
        return Case(case_id, self._line_at(self._offsets[case_id][0]), self.questions_of(case_id))

    def _line_at(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            line = self._file.readline()
        return json.loads(line)


def _write(
    file: BinaryIO,
    request: DataRequest,
    cases: Iterable[Case],
    identify: Callable[[], Identity],
    *,
    keep_order: bool,
) -> None:
    def write_line(value: Any) -> int:
        offset = file.tell()
        file.write(json.dumps(clean(value), separators=(",", ":"), default=dict).encode())
        file.write(b"\n")
        return offset

    source = request.data or "The data"
    offsets: dict[str, tuple[int, int]] = {}
    refs: dict[str, QuestionRef] = {}
    unasked = 0
    for case in cases:
        if not case.questions:
            unasked += 1
            continue
        if case.id in offsets:
            raise InputError(f"{source} has two cases with the id {case.id!r}.")
        _validate(case, source)
        for question in case.questions:
            if question.id in refs:
                raise InputError(f"{source} has two questions with the id {question.id!r}.")
            refs[question.id] = QuestionRef(question.id, case.id, question.category)
        ordered = case.sessions if keep_order else in_time_order(case.sessions)
        sessions = write_line([session for session in ordered if session["turns"]])
        offsets[case.id] = sessions, write_line([vars(question) for question in case.questions])
        request.progress("Reading cases", len(offsets), None)
    if not refs:
        raise InputError(f"{source} holds no questions.")
    request.progress("Reading cases", len(offsets), len(offsets))
    identity = Tally({"Cases left out for having no questions": unasked}).noted(identify())
    index = write_line({"identity": asdict(identity), "cases": offsets, "questions": list(refs.values())})
    file.write(index.to_bytes(_OFFSET_BYTES))
    file.flush()
    os.fsync(file.fileno())


def _validate(case: Case, source: str) -> None:
    where = f"{source}, case {case.id!r}"
    sessions = [session["id"] for session in case.sessions]
    turns = [turn["id"] for session in case.sessions for turn in session["turns"]]
    if not turns:
        raise InputError(f"{where}: it has questions, but no messages.")
    if twice := repeated(sessions + turns):
        raise InputError(f"{where}: the id {twice[0]!r} is used by more than one turn or session.")
    turn_ids, session_ids = set(turns), set(sessions)
    for question in case.questions:
        unknown = {*question.evidence, *question.outdated} - turn_ids
        if unknown := unknown | (set(question.evidence_sessions) - session_ids):
            raise InputError(
                f"{where}: the evidence of question {question.id!r} names {min(unknown)!r}, "
                "which is not in its history."
            )


def in_time_order(sessions: list[Session]) -> list[Session]:
    """Sort sessions by date, keeping ties in order. An undated one stays behind the one it followed."""
    keyed = []
    latest = moment("0001-01-02")
    for session in sessions:
        latest = moment(session["date"]) if session["date"] else latest
        keyed.append((latest, session))
    return [session for _, session in sorted(keyed, key=lambda pair: pair[0])]


@cache
def _code_sha256() -> str:
    return sha256_of_all([*sorted(Path(__file__).parent.rglob("*.py")), Path(records.__file__)])


def _prune(folder: Path) -> None:
    with suppress(OSError):  # Another process may be pruning too; the next call finishes the job.
        ages = sorted((time.time() - path.stat().st_mtime, path) for path in folder.glob("*.cases"))
        old = [path for rank, (age, path) in enumerate(ages) if rank >= KEPT_FILES or age > _KEPT_SECONDS]
        old += _abandoned(folder)
        for path in old:
            with suppress(OSError):
                path.unlink()
