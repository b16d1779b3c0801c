"""The functions of the public API."""

from membench.engine.process.supervisor import start_run
from membench.reports.data.scorecard_file import load_scorecard
from membench.reports.model import Scorecard
from membench.reports.scorecard import build_scorecard
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.database import open_database
from membench.store.runs import get_run

__all__ = ["load_scorecard", "run"]


def run(spec: RunSpec) -> Scorecard:
    """Run a bake-off in a worker process, store it like any other, and return its scorecard.

    Raises `InputError` for what stops it from starting. A run that pauses, is cancelled or has errors
    still returns: see `run.state` and `coverage`.
    """
    settings = load_settings()
    launch = start_run(spec, settings)
    try:
        run_id = launch.wait_started()
        launch.wait()
    except BaseException:  # Such as Ctrl-C in a notebook, after which the run must not go on spending.
        launch.cancel()
        launch.wait()
        raise
    db = open_database(settings.database)
    return build_scorecard(db, get_run(db, run_id))
