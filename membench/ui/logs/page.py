"""Lays out the Logs page: first the logs and how to make questions, then the review."""

from functools import lru_cache
from pathlib import Path

import streamlit as st

from membench.drafting.review import DraftReview
from membench.drafting.workspace import Workspace
from membench.engine.run.erasing import erase_draft
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.jobs import follow_job
from membench.ui.logs.launching import offer_launch
from membench.ui.logs.making import choose_questions, draft_step
from membench.ui.logs.reviewing import show_review
from membench.ui.logs.source import choose_logs, show_overview
from membench.ui.logs.steps import Step
from membench.ui.navigation import go, link
from membench.ui.people import show_who_is_who
from membench.ui.shell import explained
from membench.ui.state import database, settings
from membench.ui.uploads import named


def show_logs() -> None:
    plain.heading(
        "From chat logs to a bake-off", "Make questions about your own traffic, check them, and run."
    )
    if job_id := st.query_params.get("job"):
        _show_job(job_id)
        return
    workspace = _current_workspace()
    step = draft_step(workspace)
    main, side = st.columns([7, 3], gap="medium")
    if step and "result" in step.outcome and (path := workspace.folder / step.inputs).exists():
        review = _review(path, path.stat().st_mtime_ns)
        with main:
            plain.section("3. Review")
            show_review(review)
            show_who_is_who(review.header.details)
        with side, st.container(border=True):
            _show_draft(step, review)
        return
    with side:
        errors = st.container()
        _offer_earlier(workspace)
    locked = bool(step and step.running)
    with main:
        plain.section("1. Logs")
        with st.container(border=True, gap="xsmall"):
            choose_logs(workspace, locked=locked)
            summary = show_overview(workspace, errors, locked=locked)
        if summary:
            plain.section("2. Questions")
            with st.container(border=True, gap="xsmall"):
                choose_questions(workspace, summary, locked=locked)


def _show_job(job_id: str) -> None:
    """Open a job's workspace. A job that was started in a terminal has none, so only its state is shown."""
    for workspace in Workspace.saved(settings().home):
        if workspace.choices().outcomes.get("draft", {}).get("job") == job_id:
            _open(workspace)
    with st.container(border=True):
        job = follow_job(job_id, "Start it again, in the same way, to carry on.")
        plain.caption(f"A draft from {job.title}. Its questions go to the file that was named at its start.")
    link("Logs", "Start from other logs")


def _current_workspace() -> Workspace:
    home = settings().home
    workspace: Workspace = (
        Workspace.find(home, st.query_params.get("id", ""))
        or st.session_state.get("workspace")
        or Workspace.new(home)
    )
    st.session_state["workspace"] = workspace
    if st.query_params.get("id") != workspace.id:
        st.query_params["id"] = workspace.id
    return workspace


@lru_cache(maxsize=4)
def _review(path: Path, modified_ns: int) -> DraftReview:
    return DraftReview(path)


def _show_draft(step: Step, review: DraftReview) -> None:
    made = step.outcome["result"]
    plain.section("4. Run", named(step.workspace.choices().logs))
    any_left = any(action != "drop" for _, action in review.current())
    if any_left:
        offer_launch(review)
    else:
        plain.notice("Every question was dropped. Keep at least one to run or download.", "warning")
    for warning in made["warnings"]:
        plain.notice(in_page_words(warning), "warning")
    for spent in made["spent"]:
        plain.caption(spent)
    with st.expander("How the questions were made"):
        for note in (f"Of the questions, {'; '.join(review.header.origins)}.", *review.header.details):
            plain.caption(note)
    with st.container(horizontal=True, gap="small"), explained():
        name = "questions.jsonl"
        st.download_button(
            "Download",
            lambda: review.data_set().read_bytes(),
            name,
            on_click="ignore",
            type="tertiary",
            disabled=not any_left,
        )
        if st.button(
            "Change the settings", type="tertiary", help="The same settings bring this review back."
        ):
            step.forget()
            go("Logs", id=step.workspace.id)
        if st.button("Other logs", type="tertiary"):
            _open(Workspace.new(settings().home))


def _offer_earlier(current: Workspace) -> None:
    earlier = [each for each in Workspace.saved(settings().home) if each != current and each.choices().logs]
    if not earlier:
        return
    labels = {each.id: f"{Path(each.choices().logs).name} · {each.id[:4]}" for each in earlier}
    plain.section("Earlier logs")
    with st.container(border=True), explained():
        name = st.selectbox(
            "Earlier logs", labels, format_func=labels.__getitem__, label_visibility="collapsed"
        )
        chosen = next(each for each in earlier if each.id == name)
        with st.container(horizontal=True):
            if st.button("Open"):
                _open(chosen)
            with st.popover("Delete"):
                plain.caption("Erases its questions, your review and the uploaded logs.")
                deleting = st.button("Delete for good", f"delete:{name}")
        if deleting:
            Step(chosen, "draft", "").cancel()
            erase_draft(database(), chosen.folder)
            st.rerun()


def _open(workspace: Workspace) -> None:
    st.session_state["workspace"] = workspace
    go("Logs", id=workspace.id)
