"""Starts the engine's work in a worker process. It imports little, so the worker starts at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from membench.jobs.supervisor import Launch
from membench.model_config import model_option_secrets
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec

if TYPE_CHECKING:
    from membench.store.plan import Original


def start_run(spec: RunSpec, settings: Settings, *, original: "Original | None" = None) -> Launch:
    target = "membench.engine.run.start:start"
    return Launch(target, settings, spec.secrets(), spec=spec, original=original)


def resume_run(
    run_id: str,
    settings: Settings,
    adapters: Sequence[SystemSpec] = (),
    *,
    dry_run: bool = False,
    **changes: Any,
) -> Launch:
    """Start resuming a run. `adapters` supply its secrets again, and `changes` are fields of its spec.

    Prices and model options are added to the run's own. With `dry_run`, the result is a `CostEstimate`.
    """
    return _on_stored_run("membench.engine.run.resume:resume", run_id, settings, adapters, changes, dry_run)


def extend_run(
    run_id: str,
    settings: Settings,
    adapters: Sequence[SystemSpec] = (),
    *,
    dry_run: bool = False,
    **changes: Any,
) -> Launch:
    """Start a run that extends a stored one. It takes what `resume_run` does, and new `adapters` join."""
    return _on_stored_run("membench.engine.run.extend:extend", run_id, settings, adapters, changes, dry_run)


def _on_stored_run(
    target: str,
    run_id: str,
    settings: Settings,
    adapters: Sequence[SystemSpec],
    changes: dict[str, Any],
    dry_run: bool,
) -> Launch:
    secrets = [secret for adapter in adapters for secret in adapter.secrets()]
    secrets += model_option_secrets(changes.get("model_options", {}))
    return Launch(
        target, settings, secrets, run_id=run_id, adapters=adapters, changes=changes, dry_run=dry_run
    )


def estimate_run(spec: RunSpec, settings: Settings, *, repeating: bool = False) -> Launch:
    """Start estimating a run, whose spec came from a scorecard if `repeating`. It gives a `CostEstimate`."""
    target = "membench.engine.planning.estimate:estimate"
    return Launch(target, settings, spec.secrets(), spec=spec, repeating=repeating)


def clean_up(
    settings: Settings, run_id: str | None = None, *, kept: bool = False, adapters: Sequence[SystemSpec] = ()
) -> Launch:
    """Start removing leftover memories. The result is how many went, and a line on each that stays."""
    secrets = [secret for adapter in adapters for secret in adapter.secrets()]
    return Launch(
        "membench.engine.run.cleanup:clean_up", settings, secrets, run_id=run_id, kept=kept, adapters=adapters
    )


def delete_job(job_id: str, settings: Settings) -> Launch:
    return Launch("membench.engine.run.cleanup:delete_job", settings, job_id=job_id)
