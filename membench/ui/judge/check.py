"""Offers the short check for a run whose judge has not been through it."""

from functools import partial

import streamlit as st

from membench.engine.judging.check import start_check
from membench.model_config import Spending
from membench.reports.model import Scorecard
from membench.store.jobs import ACTIVE
from membench.store.runs import get_run
from membench.ui.jobs import BackgroundWork
from membench.ui.shell import explained
from membench.ui.state import database, settings


def offer_check(card: Scorecard) -> None:
    """Draw a button that checks a stored run's judge, if the run can have no pick until that is done."""
    if card.judge_standing not in ("unchecked", "not_verified") or card.run.state in ACTIVE:
        return
    if get_run(database(), card.run.id).has_imported_pass(card.run.pass_number):
        return
    work = BackgroundWork(f"check:{card.run.id}")
    st.button(
        "Check the judge",
        key=f"check:{card.run.id}",
        help="The judge marks up to 24 plainly right or wrong answers, made from this run's gold answers.",
        on_click=work.begin,
        args=(partial(start_check, card.run.id, settings(), Spending()),),
    )
    if work.pending:
        with explained():
            work.result("Checking the judge")
            st.rerun()
