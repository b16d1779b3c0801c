"""The functions of the public API."""

from membench.adapters.loading.source import PickledFactory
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

    An adapter may be a class or a factory of your script or notebook, which is sent to its own process.
    Raises `InputError` for what stops it from starting. A run that pauses, is cancelled or has errors
    still returns: see `run.state` and `coverage`.
    """
    settings = load_settings()
    adapters = [
        entry.model_copy(update={"factory": PickledFactory(entry.adapter, entry.factory)})
        if entry.factory
        else entry
        for entry in spec.adapters
    ]
    launch = start_run(spec.changed(adapters=adapters), settings)
    try:
        run_id = launch.wait_started()
        launch.wait()
    except BaseException:  # Such as Ctrl-C in a notebook, after which the run must not go on spending.
        launch.cancel()
        launch.wait()
        raise
    db = open_database(settings.database)
    return build_scorecard(db, get_run(db, run_id))
