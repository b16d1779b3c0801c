"""Points out suspect golds, and lets the user correct, drop or restore one."""

import streamlit as st

from membench.benchmarks.protocol import OWN_DATA
from membench.engine.judging.repair import latest_repair, start_repair
from membench.model_config import Spending
from membench.reports.render.suspects import Suspect
from membench.reports.wording import counted
from membench.store.plan import dropped_questions
from membench.store.results import get_question
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork, follow_job, is_watched
from membench.ui.questions.view import View
from membench.ui.shell import explained
from membench.ui.state import database, settings


def finish_repair(run: Run) -> None:
    """Wait for a gold answer that is being corrected or dropped, and then report the result once."""
    work = BackgroundWork(f"repair:{run.id}")
    if work.pending:
        with explained():
            st.session_state["repaired"] = work.result("Repairing the gold")
            st.rerun()
    if done := st.session_state.pop("repaired", None):
        plain.notice(done)
    elif (job := latest_repair(database(), run.id)) and is_watched(job):
        follow_job(job.id)  # It was begun before a reload, or elsewhere.


def point_out(run: Run, view: View, suspects: list[Suspect]) -> None:
    if view.show == "suspect":
        plain.notice(
            "A gold answer is suspect if full-context, which reads everything, fails it, or if all give the "
            "same wrong answer. Open one to correct or drop it."
        )
    elif suspects:
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.caption(f"{counted(len(suspects), 'gold answer')} may be wrong, rather than the systems.")
            only = View(run=run.id, show="suspect").parameters()
            st.button("Check them", type="tertiary", on_click=st.query_params.from_dict, args=(only,))
    if dropped := dropped_questions(run.plan.gold_edits):
        with st.expander(f"{counted(len(dropped), 'dropped question')}"):
            for row in filter(None, (get_question(database(), run.id, id_) for id_ in dropped)):
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.text(f"{row.id}: {row.text}")
                    st.button("Restore", f"restore:{row.id}", on_click=_begin, args=(run, row.id, row.gold))


def offer_repair(run: Run, view: View, suspects: list[Suspect]) -> None:
    row = get_question(database(), run.id, view.question)
    if row is None or run.plan.dataset.name != OWN_DATA:
        return
    why = next((each.why for each in suspects if each.id == row.id), None)
    key = f"gold:{run.id}:{row.id}:{run.revision}"

    def drop() -> None:
        _begin(run, row.id, None)
        st.query_params.from_dict(view.parameters(question="", repeat=""))

    with st.expander("Correct or drop this gold", expanded=bool(why)), st.form(key, border=False):
        if why:
            plain.notice(f"This gold is suspect. {why[:500]}", "warning")
        st.text_input("The right answer", row.gold, key=f"{key}:text")
        plain.caption(
            "Only this question is judged again, for every system, under a budget as large as the run's. "
            "Its marked evidence and any labels and opinions on it are cleared, and the scorecard "
            "discloses the change."
        )
        with st.container(horizontal=True):
            st.form_submit_button(
                "Correct the gold", on_click=lambda: _begin(run, row.id, st.session_state[f"{key}:text"])
            )
            st.form_submit_button("Drop the question", on_click=drop)


def _begin(run: Run, question_id: str, gold: str | None) -> None:
    work = BackgroundWork(f"repair:{run.id}")
    work.begin(lambda: start_repair(run.id, question_id, gold, settings(), Spending()))
