"""Shows a run's judging passes, how far they agree, and a form that adds one."""

from contextlib import suppress
from functools import partial

import streamlit as st

from membench.engine.judging.discard import discard_pass
from membench.engine.judging.rejudge import rejudge
from membench.errors import Cancelled
from membench.jobs.supervisor import Launch
from membench.model_config import Spending
from membench.reports.analysis.passes import across_passes
from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.sections import survival
from membench.store.jobs import ACTIVE
from membench.store.plan import DISCARDED
from membench.store.progress import stopped_pass
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.jobs import BackgroundWork, launches
from membench.ui.judge.check import offer_check
from membench.ui.judge.form import judge_form, offer_estimate
from membench.ui.judge.pass_tables import judges_table, pass_name, scores_table
from membench.ui.loading import report_of
from membench.ui.navigation import link
from membench.ui.run_picker import stamp
from membench.ui.scorecard.pieces import show_table
from membench.ui.scorecard.watching import watch
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import database, settings

NEW_PASS = "A pass is one judge's marking of every answer. Earlier passes are kept and disclosed."
_WORKER_EXIT_S = 10  # How long to wait for a worker to exit once its run has stopped.


def show_passes(run: Run) -> None:
    watch(run)
    card = for_display(report_of(run).card)
    stamp(card)
    left, right = st.columns([2, 1], gap="medium")
    with left:
        plain.notice(*across_passes(card))
        if card.judging and card.judging.check and card.judge_standing != "trusted":
            plain.notice(card.judging.check.summary, "warning")
        offer_check(card)
        show_table(survival(card))
        show_table(judges_table(card))
        show_table(scores_table(card), system_colours(card.systems))
        if run.state not in ACTIVE:
            _offer_resume_and_discard(run, card)
    with right, st.container(border=True):
        plain.section("Judge again", NEW_PASS)
        rejudge_form(run)


def _offer_resume_and_discard(run: Run, card: Scorecard) -> None:
    if stopped := stopped_pass(database(), run.id):
        plain.notice(in_page_words(stopped), "warning")
        link("Runs", "Resume the pass", run=run.id)
    for note in (each for each in card.disclosure.notes if DISCARDED in each):
        plain.notice(note, "warning")
    if later := [each.pass_number for each in card.disclosure.judges[1:]]:
        with st.expander("Discard a pass"), explained():
            plain.caption("Its verdicts no longer count. The scorecard will always disclose its scores.")
            number = st.selectbox("Pass to discard", later[::-1], format_func=partial(pass_name, card))
            # Its key names the pass, so that a double click cannot discard the next one too.
            if st.button(f"Discard pass {number}", key=f"discard:{run.id}:{number}"):
                discard_pass(database(), run.id, number)
                st.rerun()


def rejudge_form(run: Run) -> None:
    with explained():
        judge, job = judge_form("rejudge"), BackgroundWork(f"rejudge:{run.id}")
        latest: dict[str, Launch] = st.session_state.setdefault("rejudgings", {})
        models = judge.models if judge else ()
        spending = spending_form(f"rejudge:{run.id}", models, Spending(budget=run.spec.budget))()
        plain.caption("The budget covers the whole run, with what it has spent already.")
        start = partial(rejudge, run.id, judge, settings(), spending) if judge else None
        if start and run.state not in ACTIVE:
            offer_estimate("rejudge", (run.id, run.revision, judge, spending), partial(start, dry_run=True))
        if st.button("Add a pass", type="primary", disabled=not start or run.state in ACTIVE) and start:
            job.begin(start)
        if job.pending:
            latest[run.id] = launches[job.started("Checking the judge")]
            st.rerun()
        # A judge that never replied leaves no pass, so only its job knows why.
        if (launch := latest.get(run.id)) and run.state not in ACTIVE and launch.wait(_WORKER_EXIT_S):
            with suppress(Cancelled):
                launch.result()
