"""What was understood of the logs, and what was left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

from membench.drafting.logs.layout import listed
from membench.records import Case
from membench.reports.wording import counted

_SHOWN = 4
_EXCERPT = 200


@dataclass(frozen=True)
class LogSummary:
    """What was read from the logs. It holds only plain JSON values, so that it can be stored."""

    formats: Mapping[str, int]  # Each format's title, and the number of files in it.
    grouped_by: str  # What tells one person from another, in words.
    people: int
    sessions: int
    messages: int
    characters: int
    first_date: str | None
    last_date: str | None
    left_out: Mapping[str, int] = field(default_factory=dict)
    redacted: Mapping[str, int] | None = None  # Replacements of each kind. None if none was asked for.
    warnings: list[str] = field(default_factory=list)
    first_messages: list[dict[str, str]] = field(default_factory=list)  # As rows of a table.
    unread_columns: list[str] = field(default_factory=list)
    segments: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # People, by field and value.

    @property
    def owners(self) -> tuple[str, str]:
        """Return the singular and the plural of what `people` counts."""
        return ("channel", "channels") if self.grouped_by == "each channel" else ("person", "people")

    def lines(self) -> list[str]:
        """Return the summary as plain sentences, without the warnings."""
        dates = f"from {self.first_date} to {self.last_date}" if self.first_date else "with no dates"
        lines = [
            f"Read as: {', '.join(self.formats)}.",
            f"{counted(self.people, *self.owners)}, {counted(self.sessions, 'session')} and "
            f"{counted(self.messages, 'message')}, {dates}.",
            f"One memory for {self.grouped_by}.",
            f"Left out: {_listed(self.left_out)}.",
            *[f"Columns not read: {listed(self.unread_columns)}."] * bool(self.unread_columns),
            *(f"People by {name}: {_listed(values)}." for name, values in self.segments.items()),
        ]
        return lines if self.redacted is None else [*lines, f"Replaced: {_listed(self.redacted)}."]


def first_messages(history: Case) -> list[dict[str, str]]:
    rows = (
        {
            "Memory of": history.id,
            "Date": (turn.get("date") or session["date"] or "")[:16].replace("T", " "),
            "Role": turn["role"],
            "Speaker": turn["speaker"],
            "Text": turn["text"][:_EXCERPT] + "..." * (len(turn["text"]) > _EXCERPT),
        }
        for session in history.sessions
        for turn in session["turns"]
    )
    return list(islice(rows, _SHOWN))


def _listed(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{what} ({count:,})" for what, count in counts.items()) or "nothing"
