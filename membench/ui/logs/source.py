"""Draws the choice of logs, and what was understood of them."""

from contextlib import suppress
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from membench.drafting.logs import NOT_REDACTED, Layout, LogSummary
from membench.drafting.overview import start_overview
from membench.drafting.workspace import Workspace
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.logs.describing import describe_logs
from membench.ui.logs.fields import field
from membench.ui.logs.steps import Step
from membench.ui.state import settings
from membench.ui.uploads import named, save_upload


def choose_logs(workspace: Workspace, *, locked: bool) -> None:
    plain.caption(
        "An export of a chat app such as ChatGPT, Claude or Slack; Langfuse, LangSmith or OpenTelemetry "
        "traces; lists of messages; or any table with a message in each row. They are read on this machine."
    )
    left, right = st.columns(2)
    with left:
        _upload(workspace, locked=locked)
    logs = workspace.choices().logs
    uploaded = named(logs) != logs

    def as_path(text: str) -> str:
        text = text.strip().strip('"')  # Windows copies a path with quotes.
        with suppress(RuntimeError):  # No such user's home.
            text = text and str(Path(text).expanduser().absolute())
        return text

    label = "Or give the path of a file, a folder or a zip"
    with right, st.container(gap="xxsmall"):
        st.text_input(label, disabled=locked, **field(workspace, "logs", as_path, hide=uploaded))
        if uploaded:
            plain.caption(f"Using your upload {named(logs)}.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Group by",
            placeholder="Such as user_id",
            help="The field that tells one person from another. Each person gets one memory.",
            width=220,
            disabled=locked,
            **field(workspace, "group_by", str.strip),
        )
        label = "Replace ids, e-mail addresses, phone numbers, card numbers and keys"
        st.checkbox(label, wrap=True, disabled=locked, **field(workspace, "redact"))
    if workspace.choices().redact:
        plain.caption(NOT_REDACTED)


def show_overview(workspace: Workspace, side: DeltaGenerator, *, locked: bool) -> LogSummary | None:
    """Read the logs unless that has been done, and show what was understood.

    An error goes in `side`, where it can be read beside the boxes that mend it, and None is returned.
    """
    chosen = workspace.choices()
    if not chosen.logs:
        return None
    inputs = (chosen.logs, _version(chosen.logs), chosen.group_by, chosen.redact)
    step = Step(
        workspace, "overview", repr(inputs if chosen.layout == Layout() else (*inputs, chosen.layout))
    )
    outcome = step.outcome
    describe_logs(workspace, outcome.get("result"), locked=locked)
    if not outcome:
        logs = Path(chosen.logs)
        step.begin(
            lambda: start_overview(logs, chosen.group_by, chosen.layout, settings(), redact=chosen.redact)
        )
        step.wait("Reading the logs", outcome)
    if error := outcome.get("error") or outcome["result"].get("refusal"):
        with side:
            plain.section("Not read yet")
            plain.notice(in_page_words(error), "error")
            st.button("Read them again", on_click=step.forget)
        return None
    summary = LogSummary(**outcome["result"]["summary"])
    plain.show("logs_overview", lines=summary.lines(), messages=outcome["result"]["messages"])
    for warning in summary.warnings:
        plain.notice(in_page_words(warning), "warning")
    return summary


def _version(logs: str) -> int | None:
    """Return when a file that was given by path was last edited. An upload never changes, and has None."""
    with suppress(OSError, ValueError):
        return Path(logs).stat().st_mtime_ns if named(logs) == logs else None
    return None


def _upload(workspace: Workspace, *, locked: bool) -> None:
    # Once its file is saved the uploader is replaced by an empty one, so it never disagrees with the choices.
    generation = st.session_state.get("logs_uploads", 0)
    file = st.file_uploader("Upload an export", key=f"logs_upload:{generation}", disabled=locked)
    if isinstance(file, UploadedFile):
        workspace.change(logs=str(save_upload(file.name, file.getvalue())), columns={}, roles={}, segments=[])
        workspace.record("overview", None)
        st.session_state["logs_uploads"] = generation + 1
        st.rerun()
