"""Tests a judge in a worker process, so that the card is finished and stored even if its tab is closed."""

from typing import Any

from membench.engine.host import Host
from membench.engine.passes import judge_secrets
from membench.engine.report_card import run_report_card
from membench.engine.supervisor import Launch
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store.database import open_database


def start_report_card(judge: JudgeSpec, settings: Settings, **options: Any) -> Launch:
    """`options` are those of `run_report_card`."""
    return Launch(f"{__name__}:mark_judge", settings, judge_secrets(judge), judge=judge, options=options)


def mark_judge(host: Host, settings: Settings, judge: JudgeSpec, options: dict[str, Any]) -> None:
    run_report_card(open_database(settings.database), settings, judge, progress=host.progress, **options)
