"""Follows a job in the terminal: progress bars, Ctrl-C, results and the exit status."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from membench.cli.common import plain, progress_bars, say, verbosity, warn, workspace
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.jobs.supervisor import Launch
    from membench.records import Progress
    from membench.settings import Settings
    from membench.spec import RunSpec
    from membench.store.database import Database
    from membench.store.tables import Run

_REFRESH_S = 0.5


def say_destinations(spec: "RunSpec", settings: "Settings") -> None:
    """Say where a run will send the data, if it is the user's own."""
    from membench.benchmarks.registry import get_benchmark

    if get_benchmark(spec.benchmark).needs_data:
        from membench.engine.planning.destinations import destinations

        say(destinations(spec, settings))


@contextmanager
def cancelled_by_signals(launch: "Launch") -> Iterator[None]:
    """Cancel the job on Ctrl-C. The first lets it clean up, and a second cuts that short."""
    received: list[int] = []

    def cancel(number: int, _: object) -> None:
        launch.cancel(hurry=bool(received))
        received.append(number)

    previous = {number: signal.signal(number, cancel) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def follow_job(
    launch: "Launch",
    started: Callable[[], None] = lambda: None,
    show_progress: Callable[["Progress"], None] | None = None,
) -> None:
    """Show a worker's progress until it ends, and cancel it on Ctrl-C. `launch.result()` then has its result.

    `started` is called once the job has an id. From then on, `show_progress` replaces the worker's reports.
    """
    with cancelled_by_signals(launch):
        with progress_bars() as report:
            launch.wait_begun(report)
        for note in launch.notes:
            say(note)
        warn(*launch.warnings)
        if not launch.ids:
            return
        started()
        with progress_bars() as report:
            ended = False
            while not ended:
                ended = launch.wait(None if verbosity.quiet and os.name != "nt" else _REFRESH_S)
                if show_progress:
                    show_progress(report)
                elif launch.progress:
                    report(*launch.progress)


def result_of(launch: "Launch") -> Any:
    """Follow a worker to its end, and return its result or raise its error."""
    follow_job(launch, lambda: say(f"Job {launch.ids[0]}."))
    return launch.result()


def follow(launch: "Launch", save_scorecard: Path | None = None) -> None:
    """Follow a run and print its results. Exit with status 1 if it stops early or has errors."""
    # Imported while the worker starts up, where they slow neither the run's start nor its end.
    with cancelled_by_signals(launch):
        from membench.cli.sweep import print_sweep
        from membench.cli.tables import print_results, print_table
        from membench.reports.compare.sources import open_report
        from membench.reports.render.exports import export
        from membench.reports.render.suspects import suspect_golds, suspects_table
        from membench.store.runs import get_run

    runs: list[Run] = []
    database = cache(lambda: workspace()[1])  # Opened only once the worker has checked its input.

    def started() -> None:
        runs.extend(get_run(database(), run_id) for run_id in launch.ids)
        dataset = runs[0].plan.dataset
        say(f"Run {', '.join(launch.ids)} on {dataset.name}. Data licence: {dataset.licence}.")
        warn(*runs[0].plan.warnings)

    follow_job(launch, started, lambda report: _show_progress(database(), runs, report))
    launch.wait_started()  # Raises what stopped it from starting.
    db = database()
    runs = [get_run(db, run_id) for run_id in launch.ids]
    if runs[0].state != "cancelled" and not runs[0].job.cancel_requested:
        launch.result()  # Raises what the worker did not record in the run.
    reports = [open_report(db, run.id) for run in runs]
    by_budget = len({run.spec.context_tokens for run in runs}) > 1
    for run, results in zip(runs, reports, strict=True):
        if suspects := suspect_golds(results):
            print_table(suspects_table(suspects, run.id))
        print_results(results.card)
        if save_scorecard:
            setting = f"tokens{run.spec.context_tokens}" if by_budget else f"k{run.spec.depth}"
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
        setting = f"{run.spec.context_tokens:,} tokens" if by_budget else f"k = {run.spec.depth}"
        short = short_names(system.name for system in run.plan.systems)
        for row in run_progress(db, run):
            name = short[row.system] + f", {setting}" * (len(runs) > 1)
            if run is runs[0] and run.kind != "answers" and not run.spec.eval_only:
                report(f"{short[row.system]}: cases ingested", row.ingested, run.plan.ingestions)
            report(f"{name}: questions", row.settled, row.selected)


def _troubles(db: "Database", run: "Run") -> list[str]:
    from membench.jobs.log import log_path
    from membench.reports.wording import resume_command, stop_cause
    from membench.store.progress import current_pass, recent_problems, stopped_pass
    from membench.store.results import list_ingestions

    problems = recent_problems(db, run.id, 3)
    lines = [f"{each.system}, {each.question_id}, {each.phase}: {each.message}" for each in problems]
    if problems:
        lines.append(f"The log has each error in full: {log_path(db.home, run.id)}")
    if run.state != "finished":
        lines.append(f"Run {run.id} is {run.state}. {stop_cause(run.state, run.stop_reason)}".strip())
    elif stopped := stopped_pass(db, run.id):
        ways = f"`membench resume {run.id}` carries it on, and `membench rejudge {run.id} --discard"
        return [*lines, stopped, f"{ways} {current_pass(db, run.id)}` sets it aside."]
    if not lines:
        return []
    in_full = ", and goes on to the full run" if run.plan.race and run.state == "finished" else ""
    lines.append(f"`{resume_command(run.id, run.stop_reason)}` retries what is left{in_full}.")
    if any(memory.remote and not memory.removed for memory in list_ingestions(db, run)):
        lines.append("`membench cleanup` removes the memories that it still has at a vendor.")
    return lines
