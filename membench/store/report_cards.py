"""Stores judges' report cards. Every card is kept, the failed ones too."""

from sqlmodel import col, select

from membench.scoring.report_card import ReportCard
from membench.spec import JudgeSpec
from membench.store.database import Database
from membench.store.runs import touch
from membench.store.tables import JudgingPass, ReportCardRow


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


def list_cards(db: Database) -> list[ReportCardRow]:
    """Newest first. A row's `card` is a `ReportCard` as JSON."""
    with db.read() as session:
        return list(session.exec(select(ReportCardRow).order_by(col(ReportCardRow.id).desc())))


def cards_of(db: Database, judge: JudgeSpec) -> list[ReportCardRow]:
    """Those of exactly this judge, newest first: the same models, style, double check and prompt."""
    wanted = judge.redacted()
    return [row for row in list_cards(db) if JudgeSpec.model_validate(row.judge_json) == wanted]
