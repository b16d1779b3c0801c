"""Reads chat logs as they are exported, and gives each person's history as a `Case` with no questions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from membench.benchmarks.reading.files import read_records
from membench.drafting.logs.summary import LogSummary
from membench.errors import InputError
from membench.records import Case, Progress, Session, Turn, ignore_progress

__all__ = ["LogSummary", "Logs", "open_logs"]


class Logs:
    """Logs that have been read. People come in the order of their first appearance."""

    def __init__(self, histories: dict[str, list[Session]], summary: LogSummary) -> None:
        self._histories = histories
        self.summary = summary
        self.person_ids = list(histories)

    def people(self) -> Iterator[Case]:
        """One history at a time. It can be called again."""
        return map(self.person, self.person_ids)

    def person(self, person_id: str) -> Case:
        """Sessions are in time order. Their ids are `s1`, `s2`, and those of turns `s1:1`, `s1:2`."""
        sessions = [Session(**s | {"turns": list(s["turns"])}) for s in self._histories[person_id]]  # type: ignore[typeddict-item]
        return Case(person_id, sessions, [])


@contextmanager
def open_logs(
    path: Path, group_by: str | None = None, *, redact: bool = False, progress: Progress = ignore_progress
) -> Iterator[Logs]:
    """Reads a file, a folder or a zip. Raises `InputError` if it holds no message."""
    if redact:
        raise InputError("These logs cannot be redacted.")
    histories: dict[str, list[Session]] = {}
    for record in read_records(path):
        sessions = histories.setdefault(record.text(group_by or "user_id", default="everyone"), [])
        name = f"s{len(sessions) + 1}"
        spoken = [m for m in record.items("messages") if m.get("role") in ("user", "assistant")]
        turns = [
            Turn(id=f"{name}:{at}", speaker=m.text("role"), role=m.text("role"), text=m.text("content"))
            for at, m in enumerate(spoken, 1)
        ]
        sessions.append(Session(id=name, date=record.date("date", "created_at", "timestamp"), turns=turns))
    every = [session for sessions in histories.values() for session in sessions]
    texts = [turn["text"] for session in every for turn in session["turns"]]
    dates = sorted(session["date"][:10] for session in every if session["date"])
    first, last = (dates[0], dates[-1]) if dates else (None, None)
    counts = len(histories), len(every), len(texts), sum(map(len, texts))
    yield Logs(
        histories, LogSummary({"Chat messages": 1}, f"each {group_by or 'user_id'}", *counts, first, last)
    )
