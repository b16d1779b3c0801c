"""Draws the blind review, where the user labels a sample without seeing system or verdict."""

from dataclasses import dataclass

import streamlit as st

from membench.reports.data.review import BlindItem, blind_sample, review_agreement
from membench.reports.render.sections import Table
from membench.reports.wording import counted, percent, points
from membench.store.results import list_passes
from membench.store.reviews import Label, list_reviews, save_blind_label, undo_blind_label
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.judge.form import describe_judge
from membench.ui.scorecard.pieces import show_table
from membench.ui.shell import ASSETS
from membench.ui.state import database

_CHOICES: dict[str, tuple[Label | None, str]] = {
    "Right": ("correct", "Y"),
    "Wrong": ("wrong", "N"),
    "Skip": (None, "S"),
}
_SINGLE_PRESSES = (ASSETS / "single_presses.js").read_text(encoding="utf-8")


@dataclass
class _Labelling:
    """The state of a blind review in one browser tab."""

    waiting: list[BlindItem]
    last: BlindItem | None = None  # The answer that Undo brings back.
    step: int = 0  # Part of the buttons' keys, so that a late click cannot label an unseen answer.

    def label(self, label: Label | None) -> None:
        if label:
            save_blind_label(database(), self.waiting[0].key, label)
        self.last, self.step = self.waiting.pop(0), self.step + 1

    def undo(self) -> None:
        if self.last:
            undo_blind_label(database(), self.last.key)
            self.waiting.insert(0, self.last)
            self.last, self.step = None, self.step + 1

    def stop(self) -> None:
        self.waiting, self.last = [], None


def is_labelling(run: Run) -> bool:
    labelling: _Labelling | None = st.session_state.get(f"review:{run.id}")
    return bool(labelling and (labelling.waiting or labelling.last))


def show_review(run: Run) -> None:
    labelling: _Labelling = st.session_state.setdefault(f"review:{run.id}", _Labelling([]))
    stop_key = f"stop_review:{run.id}"
    if stop_key not in st.session_state:  # The user has been on another tab or page, which may show verdicts.
        labelling.last = None
    if is_labelling(run):
        # Agreement stays hidden meanwhile, since each change in it would give a verdict away.
        _ask(labelling, stop_key)
        return
    left, right = st.columns([2, 1], gap="medium")
    with left:
        _agreement(run)
    with right, st.container(border=True):
        plain.section(
            "Blind review", "You see a question, its gold answer and a system's answer, but no verdict."
        )
        size = st.number_input("Sample size", 1, 500, 30, help="A larger size extends the same sample.")
        with st.expander("Draw another sample", type="compact"):
            seed = st.number_input("Seed", 0, 2**31, 0, help="Each number gives its own sample.")
        if st.button("Start labelling", type="primary"):
            labelling.waiting = blind_sample(database(), run, size, seed)
            if labelling.waiting:
                st.rerun()
            plain.notice("You have labelled all of this sample. Raise its size to label more.")


def _ask(labelling: _Labelling, stop_key: str) -> None:
    waiting, step = labelling.waiting, labelling.step
    # A held key or a double click would label answers unread.
    st.components.v2.component("membench_single_presses", js=_SINGLE_PRESSES)(key="single_presses")
    if waiting:
        plain.show("blind_item", item=waiting[0], left=len(waiting))
    else:
        plain.empty("That was the last answer", "Once you see the agreement, your labels are final.")

    def press(at: int, label: Label | None) -> None:
        if at == labelling.step and labelling.waiting:
            labelling.label(label)

    with st.container(horizontal=True):
        for text, (label, shortcut) in _CHOICES.items():
            key = f"{text}:{step}"
            st.button(text, key, disabled=not waiting, shortcut=shortcut, on_click=press, args=(step, label))
        st.button("Undo", f"Undo:{step}", disabled=not labelling.last, shortcut="U", on_click=labelling.undo)
        st.button(
            "Stop and see the agreement" if waiting else "See the agreement",
            stop_key,
            type="tertiary" if waiting else "primary",
            on_click=labelling.stop,
        )
    plain.caption("Each label is saved at once, and changes no score. Undo takes back the last one.")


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
        if saved := sum(each.blind for each in list_reviews(db, run.id)):
            plain.empty(
                f"{counted(saved, 'blind label')} saved",
                "Those answers have no verdict yet. Judge them on the first tab, to see the agreement.",
            )
        else:
            plain.empty("No blind labels yet", "Label a sample, to see how often the judge agrees with you.")
        return
    columns = ["Judge", "Labels", "Agreement", "Kappa", "Too lenient", "Too strict"]
    note = (
        "The agreement is disclosed in the run's scorecard. Kappa is undefined while every label is the same."
    )
    meanings = [
        "Too lenient: Answers that the judge accepted and you marked wrong.",
        "Too strict: Answers that the judge rejected and you marked right.",
    ]
    show_table(Table("The judge against your blind labels", columns, rows, [note, *meanings]))
