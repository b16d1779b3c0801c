"""Reads logs in a worker process, to show what was understood before any question is made."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from membench.drafting.logs import open_logs
from membench.engine.process.channel import SupervisorChannel
from membench.engine.process.supervisor import Launch
from membench.settings import Settings

_SHOWN = 4
_EXCERPT = 200


def start_overview(logs: Path, group_by: str | None, settings: Settings, *, redact: bool) -> Launch:
    """Its result is JSON: the fields of a `LogSummary` as `summary`, and the first few `messages`."""
    return Launch(f"{__name__}:overview_in_worker", settings, path=logs, group_by=group_by, redact=redact)


def overview_in_worker(
    channel: SupervisorChannel, settings: Settings, path: Path, group_by: str | None, redact: bool
) -> dict[str, Any]:
    with open_logs(path, group_by, redact=redact, progress=channel.progress) as logs:
        first = next(logs.people())
        rows = (
            {
                "Memory of": first.id,
                "Date": (session["date"] or "")[:10],
                "Speaker": turn["speaker"],
                "Text": turn["text"][:_EXCERPT] + "..." * (len(turn["text"]) > _EXCERPT),
            }
            for session in first.sessions
            for turn in session["turns"]
        )
        return {"summary": asdict(logs.summary), "messages": list(islice(rows, _SHOWN))}
