"""Reads chat logs as they are exported, and gives each person's history as a `Case` with no questions."""

import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from membench.benchmarks.reading.segments import SegmentValues
from membench.benchmarks.reading.unpacking import Allowance
from membench.drafting.logs.excerpts import LogState
from membench.drafting.logs.files import LogFiles
from membench.drafting.logs.gathering import GatheredSession, Gathering
from membench.drafting.logs.histories import MAX_HISTORY_CHARACTERS, UNNAMED, Histories
from membench.drafting.logs.layout import Layout, listed
from membench.drafting.logs.redacting import NOT_REDACTED, Redactor
from membench.drafting.logs.sources import data_files
from membench.drafting.logs.summary import LogSummary, first_messages
from membench.errors import InputError
from membench.records import Case, Progress, ignore_progress
from membench.reports.wording import counted

__all__ = ["NOT_REDACTED", "Layout", "LogSummary", "Logs", "UnreadLogs", "open_logs"]

Segments = dict[str, dict[str, str]]  # Each history's value of each field.


class UnreadLogs(InputError):
    """Logs that were refused. The columns and roles that were seen let the user describe them."""

    columns: Sequence[str] = ()
    role_values: Sequence[str] = ()


class Logs:
    """Logs that have been read. People come in the order of their first appearance."""

    def __init__(
        self, histories: Histories, summary: LogSummary, segments: Segments, state: LogState
    ) -> None:
        self.segments = segments
        self.columns, self.role_values = state.columns.names, list(state.roles.values)
        self._histories = histories
        self.summary = summary
        self.person_ids = histories.ids
        self.real_ids = histories.real_ids

    def people(self) -> Iterator[Case]:
        """Yield each person's history in turn. It can be called again."""
        return map(self.person, self.person_ids)

    def person(self, person_id: str) -> Case:
        """Return a history in time order, with session ids such as `s1` and turn ids such as `s1:2`."""
        return self._histories.case(person_id)


@contextmanager
def open_logs(
    path: Path,
    group_by: str | None = None,
    *,
    layout: Layout | None = None,
    redact: bool = False,
    progress: Progress = ignore_progress,
) -> Iterator[Logs]:
    """Reads a file, a folder or a zip. Raises `InputError` if it holds no message."""
    layout = layout or Layout()
    state = LogState(layout.columns.get("person") or group_by or None, layout)
    with closing(sqlite3.connect("", check_same_thread=False)) as db:
        try:
            logs = _read(db, path, state, Redactor() if redact else None, progress)
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot sort the logs in the system's temporary folder: {error}.") from None
        except InputError as error:
            refusal = UnreadLogs(str(error))
            refusal.columns, refusal.role_values = state.columns.names, list(state.roles.values)
            raise refusal from None
        yield logs


def _read(
    db: sqlite3.Connection, path: Path, state: LogState, redactor: Redactor | None, progress: Progress
) -> Logs:
    gathering = Gathering(db, state.left_out)
    with tempfile.TemporaryDirectory(prefix="membench-logs-") as scratch:
        names, size = data_files(path, Path(scratch), state.left_out)
        files = LogFiles(names, state)
        for excerpt, place in files.excerpts(Allowance(path, size), progress):
            gathering.add(excerpt, place)
    state.columns.refuse_missing()
    state.roles.refuse_unclear(state.columns.unread)
    histories = Histories(db, _reported(gathering.sessions(), progress), redactor)
    left_out = {what: count for what, count in state.left_out.most_common() if count}
    if not histories.people:
        reasons = "".join(f" Left out: {what} ({count:,})." for what, count in left_out.items())
        raise InputError(
            f"{path} was read as {', '.join(files.formats)}, but holds no message text.{reasons}"
        )
    if state.group_by and not state.person_fields:
        fields = ", ".join(name[:40] for name in state.seen_fields)
        raise InputError(f"No record of {path} has {state.group_by!r} to group by. Its fields are: {fields}.")
    grouped_by = f"each {' or '.join(state.person_fields)}" if state.person_fields else "the whole export"
    segments = _segments(histories, gathering, state, redactor)
    of_roles = [] if files.has_exports else state.roles.warnings()
    summary = LogSummary(
        files.formats,
        grouped_by,
        histories.people,
        *histories.totals(),
        left_out=left_out,
        redacted=dict(redactor.counts) if redactor else None,
        warnings=[*files.warnings, *gathering.warnings, *_warnings(histories), *of_roles],
        first_messages=first_messages(histories.case(histories.ids[0])),
        unread_columns=state.columns.unread,
        segments={
            name: dict(Counter(own.get(name, "no value") for own in segments.values()).most_common())
            for name in state.layout.segments
        },
    )
    return Logs(histories, summary, segments, state)


def _segments(
    histories: Histories, gathering: Gathering, state: LogState, redactor: Redactor | None
) -> Segments:
    values, rewrite = SegmentValues(), redactor or str
    segments = {
        history: values.spelled(
            {name: rewrite(value) for name, value in gathering.segments.get(owner, {}).items()}
        )
        for history, owner in histories.owners.items()
    }
    fields = listed(state.columns.names or state.seen_fields)
    values.require(state.layout.segments, f" The fields are: {fields}.")
    return segments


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
