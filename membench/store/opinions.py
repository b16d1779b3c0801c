"""Stores and reads what a model thought of a run's failures and memories. No score depends on it."""

from typing import Any

from sqlmodel import select

from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.jobs import list_jobs, resume_key
from membench.store.tables import Job, Opinion

CAUTION = "A model's opinion changes no score. Its quotes were checked, and its reasoning was not."
_TITLES = {
    "looks_right": "The answer looks right",
    "doubtful_gold": "The gold looks doubtful",
    "not_stored": "Not stored, going by the nearest memories",
    "stored_wrongly": "Stored wrongly or without the detail",
    "not_retrieved": "Stored, but not shown",
    "not_shown": "Said, but not shown",
    "shown": "The answer was shown",
    "supported": "Supported",
    "distorted": "Differs from what was said",
    "unsupported": "Unsupported by the nearest turns",
    "unclear": "Cannot tell",
    "discarded": "Discarded",
}


def opinion_on_failure(db: Database, key: ResultKey) -> Opinion | None:
    failure = {"system": key.system, "repeat": key.repeat, "kind": "failure", "subject": key.question_id}
    return next(iter(list_opinions(db, key.run_id, **failure)), None)


def title_of(finding: str) -> str:
    return _TITLES.get(finding, finding)


def save_opinion(db: Database, opinion: Opinion) -> None:
    """Store an opinion, in place of any earlier one on the same subject."""
    with db.write() as session:
        session.merge(opinion)


def list_opinions(db: Database, run_id: str, **columns: Any) -> list[Opinion]:
    with db.read() as session:
        return list(session.exec(select(Opinion).filter_by(run_id=run_id, **columns)))


def as_json(opinion: Opinion | None) -> dict[str, Any] | None:
    if opinion is None:
        return None
    fields = opinion.model_dump(include={"model", "finding", "reason", "quotes"})
    return fields | {"title": title_of(opinion.finding)}


def explaining_jobs(db: Database, run_id: str) -> list[Job]:
    """The jobs that asked for opinions on this run, the newest first."""
    return [job for job in list_jobs(db) if job.resume_key == resume_key("explanation", run_id)]
