"""Offers the two checks of a scorecard: recompute it from its rows, and run it again."""

import streamlit as st

from membench.command_line import command_for
from membench.engine.process.supervisor import start_run
from membench.reports.compare import verify as verification
from membench.reports.compare.repeat import plan_repeat
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.state import settings

_MOST_DIFFERENCES = 20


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


def show_repeat(card: Scorecard) -> None:
    plain.section("Repeat", "Run the same experiment here, from its disclosure and without the cache.")
    left, right = st.columns([2, 1])
    data = left.text_input("Your copy of the data", placeholder="A path, if it is not where it was")
    budget = right.number_input("Budget, USD", min_value=0.0, value=None, placeholder="No cap")
    with explained():
        planned = plan_repeat(card, settings(), data=data.strip() or None)
        spec = planned.spec.changed(budget=budget)
        st.code(command_for(spec), language=None, wrap_lines=True)
        for note in planned.notes:
            plain.notice(note, "warning")
        if spec.reader_model:
            plain.caption("It calls the models with your key, and costs about what the original did.")
        job = BackgroundWork("repeat")
        if st.button("Start the repeat", icon=":material/replay:"):
            job.begin(lambda: start_run(spec, settings(), expect_sha256=planned.sha256))
        if job.pending:
            go("Scorecard", run=job.started("Checking the data, systems and keys"))
