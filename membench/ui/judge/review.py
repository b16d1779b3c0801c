"""Draws the blind review, where the user labels a sample without seeing system or verdict."""

import streamlit as st

from membench.reports.data.review import BlindItem, blind_sample, review_agreement
from membench.reports.render.sections import Table
from membench.reports.wording import percent, points
from membench.store.results import list_passes
from membench.store.reviews import Label, save_blind_label
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.judge.form import describe_judge
from membench.ui.scorecard.pieces import show_table
from membench.ui.state import database

_CHOICES: dict[str, tuple[Label | None, str]] = {
    "Right": ("correct", "Y"),
    "Wrong": ("wrong", "N"),
    "Skip": (None, "S"),
}


def show_review(run: Run) -> None:
    waiting: list[BlindItem] = st.session_state.setdefault(f"review:{run.id}", [])
    if waiting:
        # Agreement stays hidden meanwhile, since each change in it would give a verdict away.
        _ask(waiting)
        return
    left, right = st.columns([2, 1], gap="medium")
    with left:
        _agreement(run)
    with right, st.container(border=True):
        plain.section("Label a sample", "You see the question, the gold and an answer, and nothing else.")
        size = st.number_input("Sample size", 1, 500, 30, help="A larger size extends the same sample.")
        seed = st.number_input("Seed", 0, 2**31, 0)
        if st.button("Start labelling", type="primary"):
            waiting += blind_sample(database(), run, size, seed)
            if waiting:
                st.rerun()
            plain.notice("You have labelled all of this sample. Raise its size to label more.")


def _ask(waiting: list[BlindItem]) -> None:
    item = waiting[0]
    plain.show("blind_item", item=item, left=len(waiting))
    with st.container(horizontal=True):
        for text, (label, shortcut) in _CHOICES.items():
            # Keyed by its place, so that a double click cannot label an answer that was never seen.
            if st.button(text, key=f"{text}:{len(waiting)}", shortcut=shortcut):
                if label:
                    save_blind_label(database(), item.key, label)
                waiting.remove(item)
                st.rerun()
        st.button("Stop and see the agreement", type="tertiary", on_click=waiting.clear)
    plain.caption("Each label is saved at once. It changes no score.")


def _agreement(run: Run) -> None:
    db = database()
    rows = [
        [
            f"{judging.number}: {describe_judge(judging.judge)}",
            f"{found.n:,}",
            f"{percent(found.agreement)} ({points(found.low)}–{points(found.high)})",
            "undefined" if found.kappa is None else f"{found.kappa:.2f}",
            f"{found.false_acceptances:,}",
            f"{found.false_rejections:,}",
        ]
        for judging in list_passes(db, run.id)
        if (found := review_agreement(db, run, judging.number))
    ]
    if not rows:
        plain.empty(
            "No blind labels to compare yet", "Label a sample, to see how often the judge agrees with you."
        )
        return
    columns = ["Pass", "Labels", "Agreement", "Kappa", "Passed, you failed", "Failed, you passed"]
    note = (
        "The agreement is disclosed in the run's scorecard. Kappa is undefined while every label is the same."
    )
    show_table(Table("The judge against your blind labels", columns, rows, [note]))
