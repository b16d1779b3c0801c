"""Shows the user's own verdicts, which are kept beside the judge's and are disclosed."""

import streamlit as st

from membench.reports.names import short_names
from membench.reports.render.sections import Table
from membench.store.changes import ResultKey
from membench.store.reviews import Label, clear_override, list_reviews, set_override
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.navigation import link
from membench.ui.scorecard.pieces import show_table
from membench.ui.shell import explained
from membench.ui.state import database

_LABELS: tuple[Label, ...] = ("correct", "wrong")


def show_overrides(run: Run) -> None:
    left, right = st.columns([2, 1], gap="medium")
    with right, explained(), st.form("override"):
        plain.section("Override a verdict", "Yours counts in the figures. The judge's is kept beside it.")
        _form(run)
    with left:
        _listing(run)
        link("Questions", "Find answers to override", run=run.id, show="failed")


def _form(run: Run) -> None:
    short = short_names(each.name for each in run.plan.systems)
    system = st.selectbox("System", short, format_func=short.__getitem__)
    question = st.text_input("Question id", placeholder="As the Questions page shows it")
    repeats = range(run.spec.repeats)
    repeat = st.selectbox("Repeat", repeats, format_func=_ordinal) if len(repeats) > 1 else 0
    label = st.radio("Your verdict", _LABELS, format_func=str.capitalize, horizontal=True)
    note = st.text_input("Why")
    if st.form_submit_button("Override", type="primary"):
        set_override(database(), ResultKey(run.id, system, repeat, question.strip()), label, note)


def _listing(run: Run) -> None:
    overrides = [each for each in list_reviews(database(), run.id) if each.overrides]
    if not overrides:
        plain.empty("No overrides", "Where the judge is plainly wrong, put your own verdict beside it.")
        return
    short = short_names(each.name for each in run.plan.systems)
    rows = [[o.question_id, short[o.system], _ordinal(o.repeat), o.label, o.note] for o in overrides]
    note = "Every scorecard and export of the run says how many outcomes were overridden."
    show_table(Table("Your overrides", ["Question", "System", "Repeat", "Yours", "Why"], rows, [note]))
    keys = [ResultKey(run.id, each.system, each.repeat, each.question_id) for each in overrides]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # Nothing is chosen beforehand, so the second click of a double click has nothing to withdraw.
        key = st.selectbox(
            "Override to withdraw",
            keys,
            None,
            format_func=lambda k: f"{k.question_id} · {short[k.system]} · repeat {_ordinal(k.repeat)}",
        )
        if st.button("Withdraw", disabled=key is None) and key:
            clear_override(database(), key)
            st.rerun()


def _ordinal(repeat: int) -> str:
    """Pages count repeats from 1, and the store from 0."""
    return str(repeat + 1)
