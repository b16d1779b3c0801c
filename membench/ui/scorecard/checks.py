"""Offers the two checks of a scorecard: recompute it from its rows, and run it again."""

from math import ceil

import streamlit as st

from membench.command_line import command_for
from membench.engine.planning.estimate import CostEstimate
from membench.engine.process.supervisor import estimate_run, start_run
from membench.reports.compare import verify as verification
from membench.reports.compare.repeat import plan_repeat
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.spec import RunSpec
from membench.ui import plain
from membench.ui.budget import budget_field
from membench.ui.jobs import BackgroundWork
from membench.ui.launch.estimate import is_free
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.state import settings

_MOST_DIFFERENCES = 20
_CAP_MARGIN = 1.5  # A repeat's cap starts at this many times its estimate.


def show_checks(report: Report) -> None:
    left, right = st.columns(2, border=True)
    with left:
        plain.section("Verify", "Recompute every count, metric, interval and verdict from the question rows.")
        if st.button("Verify", icon=":material/fact_check:"):
            with st.spinner("Recomputing"):
                show_verification(verification.verify(report.scorecard()))
    with right:
        show_repeat(report.card)


def show_verification(checked: verification.Verification) -> None:
    lines = checked.differences[:_MOST_DIFFERENCES]
    if more := len(checked.differences) - len(lines):
        lines.append(f"… and {more:,} more.")
    plain.notice("\n".join([checked.summary, *lines]), "success" if checked.ok else "error")
    plain.caption(verification.LIMITS if checked.ok else "Ask its author for the file as it was exported.")


def _estimate(spec: RunSpec) -> CostEstimate | None:
    """None until the user asks for it, since it may have to download the data."""
    estimates: dict[str, CostEstimate] = st.session_state.setdefault("repeat_estimates", {})
    key = spec.model_dump_json()
    if key not in estimates:
        job = BackgroundWork(f"estimate {key}")
        plain.caption(
            "It makes every call anew with your key, so it can cost far more than the original did."
        )
        st.button("Estimate the cost", on_click=job.begin, args=(lambda: estimate_run(spec, settings()),))
        if job.pending:
            estimates[key] = job.result("Estimating the cost")
            st.rerun()
    return estimates.get(key)


def _first_cap(estimate: CostEstimate) -> float | None:
    """None where a model has no price, since a cap cannot be kept then."""
    if not estimate.known_usd or any(line.model and line.cost_usd is None for line in estimate.lines):
        return None
    return ceil(estimate.known_usd * _CAP_MARGIN * 100) / 100


def show_repeat(card: Scorecard) -> None:
    plain.section("Repeat", "Run the same experiment here, from its disclosure and without the cache.")
    data = st.text_input("Your copy of the data", placeholder="A path, if it is not where it was")
    with explained():
        planned = plan_repeat(card, settings(), data=data.strip() or None)
        spec = planned.spec
        for note in planned.notes:
            plain.notice(note, "warning")
        if not is_free(spec):
            if (estimate := _estimate(spec)) is None:
                st.code(command_for(spec), language=None, wrap_lines=True)
                return
            plain.show("estimate", estimate=estimate)
            spec = spec.changed(budget=budget_field(f"repeat_budget:{card.run.id}", _first_cap(estimate))())
        st.code(command_for(spec), language=None, wrap_lines=True)
        job = BackgroundWork("repeat")
        if st.button("Start the repeat", icon=":material/replay:"):
            job.begin(lambda: start_run(spec, settings(), expect_sha256=planned.sha256))
        if job.pending:
            go("Scorecard", run=job.started("Checking the data, systems and keys"))
