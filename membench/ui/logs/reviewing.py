"""Shows each drafted question beside its evidence, to be kept, edited or dropped by keyboard."""

from collections import Counter
from collections.abc import Callable

import streamlit as st

from membench.drafting.questions import DraftQuestion
from membench.drafting.review import DraftReview, ReviewDecision
from membench.errors import InputError
from membench.ui import plain
from membench.ui.shell import ASSETS

_SINGLE_PRESSES = (ASSETS / "single_presses.js").read_text(encoding="utf-8")
_FOCUS_EDITOR = (ASSETS / "focus_editor.js").read_text(encoding="utf-8")


def show_review(review: DraftReview) -> None:
    current = review.current()
    actions = [action for _, action in current]
    at = _position(actions.index(None) if None in actions else len(actions), len(actions))
    # A held key or a double click would decide on questions unread.
    st.components.v2.component("membench_single_presses", js=_SINGLE_PRESSES)(key="single_presses")
    question, action = current[at] if at < len(current) else (None, None)
    plain.show(
        "drafted_question",
        question=question,
        action=action,
        at=at,
        total=len(current),
        counts=Counter(actions),
    )
    if question and st.session_state.get("editing") == question.id:
        _edit(review, question, at)
        return

    def decide(decision: ReviewDecision | None) -> None:
        if question:
            review.decide(question.id, decision)
            _move(at + bool(decision))

    def begin_editing() -> None:
        if question:
            st.session_state["editing"] = question.id
            st.session_state["before_editing"] = review.decisions().get(question.id)

    def press(label: str, shortcut: str, act: Callable[[], None], *, enabled: object) -> None:
        # The position is in the key, so that a late press cannot decide on a question that was never seen.
        st.button(label, f"{label}:{at}", disabled=not enabled, shortcut=shortcut, on_click=act)

    with st.container(horizontal=True):
        press(
            "Keep",
            "K",
            lambda: _move(at + 1) if action == "edit" else decide(ReviewDecision("keep")),
            enabled=question,
        )
        press("Edit", "E", begin_editing, enabled=question)
        press("Drop", "D", lambda: decide(ReviewDecision("drop")), enabled=question)
        press("Undo", "U", lambda: decide(None), enabled=action)
        press("Previous", "Left", lambda: _move(at - 1), enabled=at)
        press("Next", "Right", lambda: _move(at + 1), enabled=question)
    plain.caption("Each decision is saved at once. Questions that you do not review are used as they are.")


def _position(default: int, last: int) -> int:
    """Return the index of the question to show. The index after the last question ends the review."""
    given = st.session_state.get("review_at") or st.query_params.get("at", "")
    at = min(max(int(given) - 1, 0), last) if given.isdecimal() and len(given) < 10 else default
    st.session_state.pop("review_at", None)
    if st.query_params.get("at") != str(at + 1):
        st.query_params["at"] = str(at + 1)
    return at


def _move(at: int) -> None:
    st.session_state.update(review_at=str(at + 1), editing=None)


def _edit(review: DraftReview, question: DraftQuestion, at: int) -> None:
    """Draw the editor. Each field is saved when it is left, so that a reload keeps it. Cancel undoes that."""
    keys = f"edited_question:{question.id}", f"edited_answer:{question.id}"

    def save() -> bool:
        if st.session_state.get("editing") != question.id:
            return False
        try:
            review.decide(question.id, ReviewDecision("edit", *(st.session_state[key] for key in keys)))
        except InputError as error:
            st.session_state["edit_error"] = str(error)
            return False
        return True

    def save_field() -> None:
        save()

    def finish() -> None:
        if save():
            _move(at + 1)

    def cancel() -> None:
        review.decide(question.id, st.session_state["before_editing"])
        _move(at)

    with st.container(key="question-editor"):
        st.text_input("Question", question.text, key=keys[0], on_change=save_field)
        st.text_input(
            "Answer", question.answer, key=keys[1], on_change=save_field, disabled=question.unanswerable
        )
        with st.container(horizontal=True):
            st.button("Save", "save-edit", type="primary", on_click=finish)
            st.button("Cancel", shortcut="Esc", on_click=cancel)
    plain.caption("Enter saves and goes on.")
    st.components.v2.component("membench_focus_editor", js=_FOCUS_EDITOR)(key=f"focus:{at}")
    if error := st.session_state.pop("edit_error", None):
        plain.notice(error, "error")
