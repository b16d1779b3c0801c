"""Follows a run in the terminal: progress bars, Ctrl-C, results and the exit status."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from membench.cli.common import plain, progress_bars, say, verbosity
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.engine.process.supervisor import Launch
    from membench.records import Progress
    from membench.settings import Settings
    from membench.spec import RunSpec
    from membench.store.database import Database
    from membench.store.tables import Run

_REFRESH_S = 0.5


def check_writable(path: Path | None) -> None:
    """A scorecard that cannot be saved is better found out before the run than after."""
    if path is None:
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write a file at {path}.")


def say_destinations(spec: "RunSpec", settings: "Settings") -> None:
    """Say where a run will send the data, if it is the user's own."""
    from membench.benchmarks.registry import get_benchmark

    if get_benchmark(spec.benchmark).needs_data:
        from membench.engine.planning.destinations import destinations

        say(destinations(spec, settings))


@contextmanager
def cancelled_by_signals(launch: "Launch") -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda *_: launch.cancel()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def follow(launch: "Launch", db: "Database | None" = None, save_scorecard: Path | None = None) -> None:
    """Exits with status 1 unless the run finishes with every question settled."""
    with cancelled_by_signals(launch):
        with progress_bars() as report:
            launch.wait_started(report)
        # Imported while the run is under way, where they slow neither its start nor its end.
        from membench.cli.common import workspace
        from membench.cli.sweep import print_sweep
        from membench.cli.tables import print_results
        from membench.reports.render.exports import export
        from membench.reports.scorecard import Report
        from membench.store.runs import get_run

        db = db or workspace()[1]
        runs = [get_run(db, run_id) for run_id in launch.run_ids]
        dataset = runs[0].plan.dataset
        say(f"Run {', '.join(launch.run_ids)} on {dataset.name}. Data licence: {dataset.licence}.")
        for warning in runs[0].plan.warnings:
            typer.echo(f"Warning: {plain(warning)}", err=True)
        with progress_bars() as report:
            while not launch.wait(None if verbosity.quiet and os.name != "nt" else _REFRESH_S):
                _show_progress(db, runs, report)
            _show_progress(db, runs, report)

    runs = [get_run(db, run_id) for run_id in launch.run_ids]
    if runs[0].state != "cancelled":
        launch.result()  # Raises what the worker did not record in the run.
    reports = [Report.of_run(db, run) for run in runs]
    by_budget = len({run.spec.context_tokens for run in runs}) > 1
    for run, results in zip(runs, reports, strict=True):
        print_results(results.card)
        if save_scorecard:
            setting = f"tokens{run.spec.context_tokens}" if by_budget else f"k{run.spec.k}"
            named = save_scorecard.with_stem(f"{save_scorecard.stem}-{setting}")
            path = save_scorecard if run is runs[0] else named
            export(results, "json", path)
            say(f"Saved {path}.")
    if len(reports) > 1:
        try:
            print_sweep(reports)
        except InputError as error:  # The runs themselves stand.
            say(str(error))
    if troubles := [line for run in runs for line in _troubles(db, run)]:
        typer.echo(plain("\n".join(troubles)), err=True)
        raise typer.Exit(1)


def _show_progress(db: "Database", runs: list["Run"], report: "Progress") -> None:
    from membench.reports.names import short_names
    from membench.store.progress import run_progress

    by_budget = len({run.spec_json["context_tokens"] for run in runs}) > 1
    for run in () if verbosity.quiet else runs:
        setting = f"{run.spec.context_tokens:,} tokens" if by_budget else f"k = {run.spec.k}"
        short = short_names(system.name for system in run.plan.systems)
        for row in run_progress(db, run):
            name = short[row.system] + f", {setting}" * (len(runs) > 1)
            if run is runs[0] and run.kind != "answers" and not run.spec.eval_only:
                report(f"{short[row.system]}: cases ingested", row.ingested, run.plan.ingestions)
            report(f"{name}: questions", row.settled, row.selected)


def _troubles(db: "Database", run: "Run") -> list[str]:
    from membench.store.progress import recent_problems
    from membench.store.results import list_memories

    problems = recent_problems(db, run.id, 3)
    lines = [f"{each.system}, {each.question_id}, {each.phase}: {each.message}" for each in problems]
    if run.state != "finished":
        lines.append(f"Run {run.id} is {run.state}. {run.stop_reason}")
    if not lines:
        return []
    in_full = ", and goes on to the full run" if run.plan.race and run.state == "finished" else ""
    lines.append(f"`membench resume {run.id}` retries what is left{in_full}.")
    if any(memory.remote and not memory.removed for memory in list_memories(db, run)):
        lines.append("`membench cleanup` removes the memories that it still has at a vendor.")
    return lines
