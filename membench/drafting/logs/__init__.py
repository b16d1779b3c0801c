"""Reads chat logs as they are exported, and gives each person's history as a `Case` with no questions."""

import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from membench.drafting.logs.excerpts import LogState
from membench.drafting.logs.files import LogFiles
from membench.drafting.logs.gathering import GatheredSession, Gathering
from membench.drafting.logs.histories import MAX_HISTORY_CHARACTERS, UNNAMED, Histories
from membench.drafting.logs.redacting import NOT_REDACTED, Redactor
from membench.drafting.logs.sources import data_files
from membench.drafting.logs.summary import LogSummary
from membench.errors import InputError
from membench.records import Case, Progress, ignore_progress
from membench.reports.wording import counted

__all__ = ["NOT_REDACTED", "LogSummary", "Logs", "open_logs"]


class Logs:
    """Logs that have been read. People come in the order of their first appearance."""

    def __init__(self, histories: Histories, summary: LogSummary) -> None:
        self._histories = histories
        self.summary = summary
        self.person_ids = histories.ids

    def people(self) -> Iterator[Case]:
        """One history at a time. It can be called again."""
        return map(self.person, self.person_ids)

    def person(self, person_id: str) -> Case:
        """Sessions are in time order. Their ids are `s1`, `s2`, and those of turns `s1:1`, `s1:2`."""
        return self._histories.case(person_id)


@contextmanager
def open_logs(
    path: Path, group_by: str | None = None, *, redact: bool = False, progress: Progress = ignore_progress
) -> Iterator[Logs]:
    """Reads a file, a folder or a zip. Raises `InputError` if it holds no message."""
    with closing(sqlite3.connect("", check_same_thread=False)) as db:
        try:
            logs = _read(db, path, LogState(group_by or None), Redactor() if redact else None, progress)
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot sort the logs in the system's temporary folder: {error}.") from None
        yield logs


def _read(
    db: sqlite3.Connection, path: Path, reading: LogState, redactor: Redactor | None, progress: Progress
) -> Logs:
    gathering = Gathering(db, reading.left_out)
    with tempfile.TemporaryDirectory(prefix="membench-logs-") as scratch:
        files = LogFiles(data_files(path, Path(scratch), reading.left_out), reading)
        for excerpt, place in files.excerpts(progress):
            gathering.add(excerpt, place)
    histories = Histories(db, _reported(gathering.sessions(), progress), redactor or str)
    left_out = {what: count for what, count in reading.left_out.most_common() if count}
    if not histories.people:
        reasons = "".join(f" Left out: {what} ({count:,})." for what, count in left_out.items())
        raise InputError(
            f"{path} was read as {', '.join(files.formats)}, but holds no message text.{reasons}"
        )
    if reading.group_by and not reading.person_fields:
        fields = ", ".join(name[:40] for name in reading.seen_fields)
        raise InputError(
            f"No record of {path} has {reading.group_by!r} to group by. Its fields are: {fields}."
        )
    grouped_by = f"each {' or '.join(reading.person_fields)}" if reading.person_fields else "the whole export"
    summary = LogSummary(
        files.formats,
        grouped_by,
        histories.people,
        *histories.totals(),
        left_out=left_out,
        redacted=dict(redactor.counts) if redactor else None,
        warnings=[*files.warnings, *_warnings(histories)],
    )
    return Logs(histories, summary)


def _reported(sessions: Iterable[GatheredSession], progress: Progress) -> Iterator[GatheredSession]:
    task, done = "Sorting the sessions by person", 0
    for session in sessions:
        if done % 100 == 0:
            progress(task, done, None)
        yield session
        done += 1
    progress(task, done, done)


def _warnings(histories: Histories) -> Iterator[str]:
    unnamed = histories.unnamed_messages()
    if unnamed and histories.people == 1:
        yield (
            "No field such as user_id names a person, so the logs are read as one person's. "
            "If they are several people's, group by the field that tells them apart."
        )
    elif unnamed:
        yield f"The history {UNNAMED!r} holds the {counted(unnamed, 'message')} for which no person is named."
    if histories.split:
        yield (
            f"A history of more than {MAX_HISTORY_CHARACTERS:,} characters is cut into periods, each with a "
            f"memory of its own. That adds {counted(histories.split, 'history', 'histories')}."
        )
