"""Lays out the Launch page."""

import secrets
from collections import OrderedDict
from copy import deepcopy

import streamlit as st

from membench.store.runs import get_run
from membench.ui import plain
from membench.ui.clickable import show_clickable
from membench.ui.example import offer_example
from membench.ui.launch.conditions import choose_conditions
from membench.ui.launch.connect import show_connection
from membench.ui.launch.data import choose_data
from membench.ui.launch.draft import Draft
from membench.ui.launch.presets import PRESETS
from membench.ui.launch.summary import show_summary
from membench.ui.launch.systems import choose_systems
from membench.ui.models import is_command
from membench.ui.run_picker import run_label
from membench.ui.shell import explained
from membench.ui.state import database, settings

_DRAFTS_KEPT = 50
# By the URL's `?draft=`, for a reload. In memory only, since an option may hold a secret.
_drafts: OrderedDict[str, Draft] = OrderedDict()


def show_launch() -> None:
    form, summary = st.columns([7, 3], gap="medium")
    with form, st.container(gap="xsmall", key="launch-form"):
        with st.container(gap="xsmall"):
            draft = _current_draft()
            with st.container(horizontal=True, vertical_alignment="center"):
                plain.heading("Launch a bake-off", "Every system gets the same questions, models and limits.")
                with st.container(width="content"):
                    show_clickable(
                        "presets",
                        "presets",
                        lambda name: PRESETS[name].apply(draft),
                        presets=PRESETS,
                        draft=draft,
                    )
            if draft.notes:
                plain.notice("\n".join(draft.notes))
        opened, obstacles = choose_data(draft)
        obstacles += choose_systems(draft)
        plain.section("3. Questions and models")
        choose_conditions(draft, opened)
    show_connection()
    with summary, st.container(border=True, key="launch-summary", gap="xsmall"):
        show_summary(draft, opened, obstacles)
        offer_example()


def _current_draft() -> Draft:
    if source := st.query_params.pop("clone", None):
        with explained():
            run = get_run(database(), source)
            clone = st.session_state["draft"] = Draft.cloned(run, settings())
            clone.notes.insert(0, f"Cloned from {run_label(run)}.")
    if "draft" not in st.session_state and (token := st.session_state.get("draft_token", "")) in _drafts:
        st.session_state["draft"] = deepcopy(_drafts[token])
    if "draft" not in st.session_state:
        first = st.session_state["draft"] = Draft([])
        PRESETS["demo"].apply(first)
        reader, judge = (
            None if is_command(m) else m for m in (settings().answer_model, settings().judge_model)
        )
        first.values |= {"answer_model": reader, "judge_models": [judge] if judge else []}
        st.session_state["first_draft"] = deepcopy(first)
    draft: Draft = st.session_state["draft"]
    if draft != st.session_state.get("first_draft") or "draft_token" in st.session_state:
        _keep_for_reload(draft)
    return draft


def _keep_for_reload(draft: Draft) -> None:
    token = st.session_state.setdefault("draft_token", secrets.token_hex(8))
    _drafts.pop(token, None)
    _drafts[token] = draft
    while len(_drafts) > _DRAFTS_KEPT:
        _drafts.popitem(last=False)
    if st.query_params.get("draft") != token:
        st.query_params["draft"] = token
