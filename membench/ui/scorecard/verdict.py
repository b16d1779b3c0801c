"""Shows what stands above a report's tabs: which one, how sure, what it costs and what to do next."""

import re

import streamlit as st

from membench.reports.analysis.warnings import decisive_count
from membench.reports.bundle.importing import UNCHECKED
from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.next_step import Kind
from membench.reports.model import Scorecard
from membench.reports.names import few
from membench.reports.render.bill import amount
from membench.reports.render.brief import Brief
from membench.reports.render.charts.colours import system_colours
from membench.reports.scorecard import Report
from membench.reports.wording import listed
from membench.ui import plain
from membench.ui.field_names import Pieces, for_dashboard
from membench.ui.judge.check import offer_check
from membench.ui.navigation import link
from membench.ui.run_picker import stamp
from membench.ui.scorecard.checks import show_reproduction
from membench.ui.scorecard.downloads import offer_downloads
from membench.ui.scorecard.extending import offer_extension, show_extension

_MOST_WARNINGS = 2
_IN_BACKTICKS = re.compile(r"`([^`]+)`")
# For each next step that is taken on another page: the page, the link's label, and its run parameter.
_STEP_LINKS: dict[Kind, tuple[str, str, str]] = {
    "real_data": ("Launch", "Run them on other data", "clone"),
    "add_judge": ("Launch", "Run it with a judge", "clone"),
    "audit": ("Audit", "Audit these systems", "clone"),
    "change_judge": ("Judge", "Judge again", "run"),
    "resume": ("Runs", "Resume the run", "run"),
    "read_failures": ("Questions", "Read the failures", "run"),
}


def show_verdict(
    report: Report, card: Scorecard, brief: Brief, assumptions: Assumptions, run_id: str | None
) -> None:
    """Draw the brief, its buttons and the warnings. `card` is the report's scorecard with short names."""
    with st.container(key="verdict", gap="xsmall"):
        for each in card.reproductions:
            show_reproduction(each.result, each.sentence)
        colour = system_colours(card.systems).get(brief.decision.pick or "")
        step = for_dashboard(card, brief.step.text)
        plain.show("brief", brief=brief, cost=_cost(brief), step=step, colour=colour)
        with st.container(horizontal=True, vertical_alignment="center", key="verdict-actions"):
            if run_id:
                offer_check(card)
                offer_extension(card, brief)
                if brief.step.kind in _STEP_LINKS and card.run.state == "finished":
                    page, label, parameter = _STEP_LINKS[brief.step.kind]
                    if parameter == "clone" and card.run.imported:  # An imported run cannot be cloned.
                        link(page, f"Open {page}")
                    else:
                        link(page, label, **{parameter: run_id})
            offer_downloads(report, assumptions)
            stamp(card)
        if run_id:
            show_extension(report.card, brief.step)
        if warnings := [_warning(card, each) for each in card.warnings]:
            shown = min(_MOST_WARNINGS, decisive_count(report.card, report.rows))
            plain.show("warnings", shown=warnings[:shown], folded=warnings[shown:])


def _warning(card: Scorecard, text: str) -> tuple[Pieces, bool]:
    """Return a warning's pieces, and whether it only repeats what an imported bundle says.

    A bundle's words are never shown as code or reworded to name our pages, so they cannot pass for ours.
    """
    theirs, mark, ours = text.rpartition(UNCHECKED)
    quoted = _IN_BACKTICKS.sub(r"“\1”", theirs.replace(UNCHECKED, ""))
    return [(quoted, False), *for_dashboard(card, ours)], bool(mark)


def _cost(brief: Brief) -> str:
    name = brief.decision.pick or brief.decision.leader
    if name is None:
        return brief.traffic
    bill = brief.bills[name]
    needs = f": it needs {listed(bill.lacks)}" if bill.lacks else ""
    return f"The monthly bill of {few([name])} is {amount(bill)}{needs}. {brief.traffic}"
