"""Reads logs in a worker process, to show what was understood before any question is made."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from membench.drafting.logs import Layout, UnreadLogs, open_logs
from membench.jobs.context import JobContext
from membench.jobs.supervisor import Launch
from membench.settings import Settings


def start_overview(
    logs: Path, group_by: str | None, layout: Layout, settings: Settings, *, redact: bool
) -> Launch:
    """Start a worker whose result is JSON.

    It has the logs' `columns` and `role_values`. It also has a `refusal`, or else the fields of a
    `LogSummary` as `summary`, and the first few `messages`.
    """
    return Launch(
        f"{__name__}:overview_in_worker", settings, path=logs, group_by=group_by, layout=layout, redact=redact
    )


def overview_in_worker(
    job: JobContext, settings: Settings, path: Path, group_by: str | None, layout: Layout, redact: bool
) -> dict[str, Any]:
    try:
        with open_logs(path, group_by, layout=layout, redact=redact, progress=job.progress) as logs:
            found = {"columns": logs.columns, "role_values": logs.role_values}
            return found | {"summary": asdict(logs.summary), "messages": logs.summary.first_messages}
    except UnreadLogs as refusal:
        return {"columns": refusal.columns, "role_values": refusal.role_values, "refusal": str(refusal)}
