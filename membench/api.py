"""The functions of the public API."""

import os
from collections.abc import Sequence

from membench.adapters.loading.source import PickledFactory
from membench.engine.launching import start_run
from membench.reports.compare.gate import GateResult, run_gate
from membench.reports.compare.gate_checks import GateRules
from membench.reports.compare.sources import open_source
from membench.reports.data.scorecard_file import load_scorecard
from membench.reports.model import Scorecard
from membench.reports.scorecard import build_scorecard
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.database import open_database
from membench.store.runs import get_run

__all__ = ["gate", "load_scorecard", "run"]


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


def gate(
    base: Scorecard | str | os.PathLike[str],
    new: Scorecard | str | os.PathLike[str],
    *,
    system: str | Sequence[str] | None = None,
    margin: float = GateRules.margin,
    allow_inconclusive: bool = False,
    max_cost: float | None = None,
    max_context_tokens: float | None = None,
    max_latency: float | None = None,
) -> GateResult:
    """Check that `new` is no worse than `base`, as `membench gate` does. Each may be a run's id or a file.

    The result has `verdict`, `passed` and `reasons`, and is true only if it passed, so a test can assert it.
    Raises `InputError` if the two cannot be compared.
    """
    rules = GateRules(margin, allow_inconclusive, max_cost, max_context_tokens, max_latency)
    systems = [system] if isinstance(system, str) else system or ()
    return run_gate(open_source(base), open_source(new), rules, systems)
