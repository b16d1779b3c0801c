"""Writes and reads a draft: a `custom` data set in JSON Lines.

Its first line says where the questions came from. The questions follow, each with the text of its
evidence, and then one line for each person's history.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from membench.benchmarks.protocol import DRAFTED
from membench.benchmarks.reading.decoding import clean, unreadable
from membench.drafting.questions import DraftQuestion, Evidence
from membench.errors import InputError
from membench.files import replacing
from membench.records import Session

_QUESTION_START = b'{"question_id"'
_TURN_LISTS = {"evidence": "evidence", "outdated": "outdated_evidence", "misleading": "misleading"}


@dataclass(frozen=True)
class Header:
    """Says where a draft's questions came from and how far they were reviewed. Scorecards repeat it."""

    origins: list[str]  # A sentence for each source of questions.
    drafted: int
    details: list[str] = field(default_factory=list)
    kept: int = 0  # By the user, as are the next two.
    edited: int = 0
    dropped: int = 0

    @property
    def reviewed(self) -> int:
        return self.kept + self.edited + self.dropped

    @property
    def notes(self) -> list[str]:
        review = f"The user reviewed {self.reviewed:,} of the {self.drafted:,}"
        if self.reviewed:
            review += f": kept {self.kept:,}, edited {self.edited:,} and dropped {self.dropped:,}"
        return [f"{DRAFTED} {'; '.join(self.origins)}. {review}.", *self.details]


def question_line(question: DraftQuestion) -> bytes:
    turns = {key: list(map(asdict, getattr(question, name))) for name, key in _TURN_LISTS.items()}
    row = {
        "question_id": question.id,
        "conversation_id": question.person,
        "category": question.category,
        "origin": question.origin,
        "question": question.text,
        "answer": question.answer,
        "unanswerable": question.unanswerable,
    }
    return _line(row | {key: listed for key, listed in turns.items() if listed})


def history_line(person: str, sessions: list[Session], segments: dict[str, str]) -> bytes:
    return _line(
        {"conversation_id": person, **({"segments": segments} if segments else {}), "sessions": sessions}
    )


def write_draft(path: Path, header: Header, *parts: BinaryIO) -> None:
    """Write the header, then copy each of `parts` from its current position: questions, then histories."""
    starts = [part.tell() for part in parts]
    sha256 = _sha256(header, *parts)
    for part, start in zip(parts, starts, strict=True):
        part.seek(start)
    with replacing(path) as file:
        file.write(_first_line(header, sha256))
        for part in parts:
            shutil.copyfileobj(part, file)


@contextmanager
def open_draft(path: Path) -> Iterator[tuple[Header, list[DraftQuestion], BinaryIO]]:
    """Yield a draft's header, its questions, and the open file positioned at its first history."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from None
    with file:
        try:
            header = _header(file.readline(1 << 20))
            questions = list(map(_question, _question_lines(file)))
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not as `membench draft` wrote it, so it cannot be reviewed."
            ) from None
        yield header, questions, file


def is_draft(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(64).startswith(f'{{"data_notes": ["{DRAFTED}'.encode())
    return False


def is_as_drafted(path: Path) -> bool:
    """Whether nobody has reviewed or edited it. Of a draft with no checksum, that cannot be known."""
    with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
        header = _header(first := file.readline(1 << 20))
        return not header.reviewed and first == _first_line(header, _sha256(header, file))
    return False


def _first_line(header: Header, sha256: str) -> bytes:
    return _line({"data_notes": header.notes, "draft": asdict(header) | {"sha256": sha256}})


def _header(line: bytes) -> Header:
    fields = dict(json.loads(line)["draft"])
    fields.pop("sha256", None)
    return Header(**fields)


def _sha256(header: Header, *parts: BinaryIO) -> str:
    digest = hashlib.sha256(_line(asdict(header)))
    for part in parts:
        while block := part.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _question_lines(file: BinaryIO) -> Iterable[bytes]:
    while (start := file.read(len(_QUESTION_START))) == _QUESTION_START:
        yield start + file.readline()
    file.seek(-len(start), 1)


def _question(line: bytes) -> DraftQuestion:
    row = json.loads(line)
    turns = (tuple(Evidence(**turn) for turn in row.get(key, ())) for key in _TURN_LISTS.values())
    names = ("question_id", "conversation_id", "category", "origin", "question", "answer")
    question_id, person, category, origin, text, answer = (row[name] for name in names)
    return DraftQuestion(question_id, person, category, origin, text, answer, *turns)


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(clean(row), ensure_ascii=False).encode(errors="replace") + b"\n"
