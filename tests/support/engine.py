"""Runs the worker's jobs inside the test's process, which spares the seconds that a worker takes to start."""

from membench.engine.run import resume, start
from membench.jobs.context import JobContext
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec
from membench.store.database import open_database
from membench.store.runs import get_run

MODEL = "gpt-4o-mini"


def database():
    return open_database(load_settings().database)


def run_here(*adapters, job=None, original=None, **fields):
    """Run the demo, unless `fields` say otherwise, and return the stored run."""
    job = job or JobContext()
    spec = RunSpec(**{"benchmark": "demo", "adapters": adapters or ["bm25"]} | fields)
    start.start(job, load_settings(), spec, original)
    return get_run(database(), job.ids[0])


def resume_here(run, *adapters, **changes):
    entries = [SystemSpec.parse(text) for text in adapters]
    resume.resume(JobContext(), load_settings(), run.id, entries, changes)
    return get_run(database(), run.id)


def card_of(run):
    """The run's scorecard, with its questions."""
    return Report.of_run(database(), get_run(database(), run.id)).scorecard()


def outcomes(run):
    """What must not depend on how a run got to its end."""
    return {
        (row.system, row.repeat, row.id): (row.outcome, row.answer, row.retrieved, row.scores)
        for row in card_of(run).questions
    }
