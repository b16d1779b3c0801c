"""Stores judges' report cards and checks. Every card is kept, the failed ones too."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from sqlmodel import col, select

from membench.scoring.report_card import ReportCard
from membench.spec import JudgeSpec
from membench.store.database import Database, read_only
from membench.store.runs import touch
from membench.store.tables import JudgingPass, ReportCardRow

_REMEMBERED = "SELECT judge_check FROM judging_pass WHERE check_key = ? LIMIT 1"


def save_card(db: Database, benchmark: str, judge: JudgeSpec, card: ReportCard) -> None:
    row = ReportCardRow(
        benchmark=benchmark,
        judge_json=judge.redacted().model_dump(mode="json"),
        card=card.model_dump(mode="json"),
    )
    with db.write() as session:
        session.add(row)
        passes = session.exec(select(JudgingPass)).all()
        for run_id in {each.run_id for each in passes if each.judge == judge.redacted()}:
            touch(session, run_id)  # Its scorecard discloses the card.


def drop_examples(db: Database, row: ReportCardRow) -> None:
    with db.write() as session:
        session.get_one(ReportCardRow, row.id).card = row.card | {"examples": []}


def list_cards(db: Database) -> list[ReportCardRow]:
    """Return every report card's row, the newest first. Its `card` is a `ReportCard` as JSON."""
    with db.read() as session:
        return list(session.exec(select(ReportCardRow).order_by(col(ReportCardRow.id).desc())))


def cards_of(db: Database, judge: JudgeSpec) -> list[ReportCardRow]:
    """Return the cards of the judge with these models, style, double check and prompt, newest first."""
    wanted = judge.redacted()
    return [row for row in list_cards(db) if JudgeSpec.model_validate(row.judge_json) == wanted]


def save_check(db: Database, run_id: str, number: int, key: str | None, check: dict[str, Any]) -> None:
    """Store a judge's check with its pass and, if it passed or failed, remember it under `key`.

    A check that decided nothing never replaces one that did, and a new result mentions an earlier failure.
    """
    with db.write() as session:
        judging = session.get_one(JudgingPass, (run_id, number))
        new, earlier = dict(check), judging.judge_check or {}
        if check["result"] in ("pass", "fail"):
            if earlier.get("result") == "fail" and check["result"] == "pass":
                new["summary"] += " It had failed an earlier check."
            for other in session.exec(select(JudgingPass).filter_by(check_key=key)):
                other.check_key = None
            judging.check_key = key
        elif earlier.get("result") in ("pass", "fail"):
            new = dict(earlier)
        costs = [each.get("cost_usd", 0.0) for each in (earlier, check)]
        judging.judge_check = new | {"cost_usd": None if None in costs else sum(costs)}
        touch(session, run_id)


def remembered_check(database: Path, key: str) -> dict[str, Any] | None:
    """Return the check that is remembered under `key`, without creating or migrating the database."""
    try:
        with read_only(database) as connection:
            found = connection.execute(_REMEMBERED, [key]).fetchone()
    except sqlite3.Error:
        return None
    return dict(json.loads(found[0])) if found else None
