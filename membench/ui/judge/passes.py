"""A run's judging passes, how far they agree, and a form that adds one."""

import streamlit as st

from membench.engine.rejudge import rejudge
from membench.reports import sections
from membench.reports.model import Scorecard
from membench.reports.sections import Table
from membench.reports.wording import listed
from membench.store.runs import ACTIVE
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.jobs import Job
from membench.ui.judge.form import judge_form
from membench.ui.loading import report_of
from membench.ui.run_picker import stamp
from membench.ui.scorecard.pieces import show_table
from membench.ui.scorecard.watching import watch
from membench.ui.shell import explained
from membench.ui.state import settings


def show_passes(run: Run) -> None:
    watch(run)
    card = report_of(run).card
    stamp(card)
    left, right = st.columns([2, 1], gap="medium")
    with left:
        plain.notice(*_finding(card))
        show_table(sections.passes(card))
        show_table(_judges(card))
    with right, st.container(border=True):
        plain.section("Judge again", "A new pass covers every answer. Earlier passes are kept and disclosed.")
        rejudge_form(run)


def rejudge_form(run: Run) -> None:
    with explained():
        judge, job = judge_form("rejudge"), Job(f"rejudge:{run.id}")
        if st.button("Add a pass", type="primary", disabled=judge is None or run.state in ACTIVE) and judge:
            job.begin(lambda: rejudge(run.id, judge, settings()))
        if job.pending:
            job.started("Checking the judge")
            st.rerun()


def _finding(card: Scorecard) -> tuple[str, plain.Tone]:
    whole = [each for each in card.passes if each.whole]
    if not card.judged:
        return "These answers have not been judged. Add a pass to get an accuracy.", "info"
    if len(whole) < 2:
        return (
            "One judge has decided this run. Add a pass by another, to see whether the result holds.",
            "info",
        )
    if len({each.winner for each in whole}) > 1:
        winners = [f"pass {each.pass_number} names {each.winner or 'no winner'}" for each in whole]
        return f"The winner changes with the judge: {listed(winners)}.", "warning"
    return f"The result holds: all {len(whole)} passes name {whole[0].winner or 'no winner'}.", "success"


def _judges(card: Scorecard) -> Table:
    rows = [
        [
            f"{each.pass_number}{' (headline)' * (each.pass_number == card.run.pass_number)}",
            each.identity,
            "official scorer"
            if each.source != "judge"
            else ("own prompt" if each.own_prompt else each.style) + ", double check" * each.double_check,
            (each.report_card or {}).get("result", "never tested"),
            f"{each.review['agreement']:.1%} of {each.review['n']:,}" if each.review else "none",
        ]
        for each in card.disclosure.judges
    ]
    note = "The headline figures come from the newest pass that covers every answer. Passes are never mixed."
    return Table("Judges", ["Pass", "Judge", "Manner", "Report card", "Blind review"], rows, [note])
