"""Shows a run's progress, scores, problems and log. It has no widgets, so a refresh resets nothing."""

import os
import time
from collections.abc import Sequence

import streamlit as st

from membench.jobs.log import log_path
from membench.reports.costs import shared_usd
from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.render.brief import brief_of
from membench.reports.render.charts.colours import system_colours
from membench.reports.wording import ABSENT, counted, dollars
from membench.scoring.metrics import metric
from membench.store.jobs import ACTIVE
from membench.store.progress import SystemProgress, recent_problems, run_progress, stopped_pass
from membench.store.results import list_usage
from membench.store.runs import get_run
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.field_names import for_dashboard, in_page_words
from membench.ui.jobs import show_notices
from membench.ui.loading import report_of
from membench.ui.run_picker import stamp
from membench.ui.runs.pace import duration, time_left
from membench.ui.runs.race import show_race
from membench.ui.scorecard.bill import saved_assumptions
from membench.ui.shell import explained
from membench.ui.state import database

_REFRESH_S = 1.0
_LOG_BYTES = 16_000


def monitor(run: Run) -> None:
    st.fragment(_draw, run_every=_REFRESH_S if run.state in ACTIVE else None)(run.id)


def _draw(run_id: str) -> None:
    with explained():
        db = database()
        run = get_run(db, run_id)
        card, systems = report_of(run).card, run_progress(db, run)
        stamp(card)
        with st.container():
            show_notices(run.job, "Nothing stored is lost, and Resume carries on from here.")
            if run.state == "finished":
                shown = for_display(card)
                brief = brief_of(shown, saved_assumptions())
                plain.show("verdict_line", brief=brief, step=for_dashboard(shown, brief.step.text))
                if stopped := stopped_pass(db, run.id):
                    plain.notice(in_page_words(stopped), "warning")
        plain.tiles(_figures(run, card, systems))
        by_name = {each.system: each for each in systems}
        plain.show(
            "run_progress",
            run=run,
            plan=run.plan,
            card=card,
            ingests=run.kind != "answers" and not run.spec.eval_only,
            rows=[
                (each, by_name[each.name])
                for each in (card.systems if run.state in ACTIVE else card.ranked_systems)
            ],
            judged=_judged(run, card, systems),
            colours=system_colours(card.systems),
            headline=metric(card.headline.metric),
            problems=recent_problems(db, run.id, 5),
        )
        with st.container():
            show_race(card)
        with st.container():  # Always one element, so that an open log stays open.
            _fold_notes(run, card)
        with st.expander("Log and command"):
            st.code(_log_tail(run_id) or "The log is empty.", None, wrap_lines=True, height=220)
            st.code(run.plan.command, "bash", wrap_lines=True)


def _fold_notes(run: Run, card: Scorecard) -> None:
    if notes := run.plan.warnings:
        with st.expander(f"{counted(len(notes), 'note')} on this run"):
            plain.show("run_notes", notes=[for_dashboard(card, note) for note in notes])


def _judged(run: Run, card: Scorecard, systems: Sequence[SystemProgress]) -> dict[str, int]:
    """Count each system's readable verdicts: in the judging pass under way, or else as the scorecard does."""
    if run.state in ACTIVE:
        return {each.system: each.judged - each.unjudged for each in systems}
    return {each.name: (each.counts.correct + each.counts.wrong) * card.judged for each in card.systems}


def _figures(run: Run, card: Scorecard, systems: Sequence[SystemProgress]) -> list[tuple[str, str, str]]:
    active = run.state in ACTIVE
    settled, selected = sum(each.settled for each in systems), sum(each.selected for each in systems)
    ended = time.time() if active else run.job.finished_at
    elapsed = duration(ended - run.job.started_at) if ended and run.job.started_at else ABSENT
    figures = [
        ("Results", f"{settled:,} / {selected:,}", "One result is one system's attempt at one question."),
        ("Elapsed" if active else "Took", elapsed, "Since the latest start or resume."),
        (
            "Spent",
            _spent(run, card),
            "The model calls that membench saw. It leaves out what a hosted system spends itself.",
        ),
        ("Errors", f"{sum(each.errors for each in systems):,}", "Failed calls. They never count as wrong."),
    ]
    if card.judged:
        unjudged = sum(each.counts.unjudged for each in card.systems)
        figures.append(("Unjudged", f"{unjudged:,}", "Answers without a readable verdict."))
    if run.job.unsettled_usd:
        meaning = "The most that calls with no reported cost may have cost. It counts against the budget."
        figures.insert(3, ("Unconfirmed", f"up to {dollars(run.job.unsettled_usd)}", meaning))
    if active:
        left = time_left(run, systems)
        shown = "estimating…" if left is None else duration(left)
        figures.insert(
            2,
            (
                "Time left, at most" if run.plan.race else "Time left",
                shown,
                "At the slowest system's pace so far.",
            ),
        )
    return figures


def _spent(run: Run, card: Scorecard) -> str:
    usage, budget = list_usage(database(), run.id), run.job.cap_usd
    known = sum(row.cost_usd for row in usage) + shared_usd(card)
    spent = dollars(known)
    hidden = any(phase.hidden for system in card.systems for phase in system.usage.values())
    if hidden or any(row.unpriced_calls for row in usage):
        spent = f"over {spent}" if known else "unknown"
    return spent if budget is None else f"{spent} of {dollars(budget)}"


def _log_tail(run_id: str) -> str:
    try:
        with log_path(database().home, run_id).open("rb") as log:
            start = log.seek(max(log.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
            lines = log.read().decode(errors="replace").splitlines()
    except OSError:
        return ""
    return "\n".join(lines[1:] if start else lines)
