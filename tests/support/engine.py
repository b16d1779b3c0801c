"""Runs the worker's jobs inside the test's process, which spares the seconds that a worker takes to start."""

import io

from membench.engine.process.channel import SupervisorChannel
from membench.engine.run import resume, start
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec
from membench.store.database import open_database
from membench.store.runs import get_run

MODEL = "gpt-4o-mini"


def quiet_channel():
    return SupervisorChannel(io.BytesIO(), io.BytesIO())


def database():
    return open_database(load_settings().database)


def run_here(*adapters, channel=None, **fields):
    """Run the demo, unless `fields` say otherwise, and return the stored run."""
    channel = channel or quiet_channel()
    spec = RunSpec(**{"benchmark": "demo", "adapters": adapters or ["bm25"]} | fields)
    start.start(channel, load_settings(), spec, None)
    return get_run(database(), channel.run_ids[0])


def resume_here(run, *adapters, **changes):
    entries = [SystemSpec.parse(text) for text in adapters]
    resume.resume(quiet_channel(), load_settings(), run.id, entries, changes)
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
