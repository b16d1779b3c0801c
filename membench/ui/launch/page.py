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
from membench.ui.launch.form import RunForm
from membench.ui.launch.presets import PRESETS
from membench.ui.launch.summary import show_summary
from membench.ui.launch.systems import choose_systems
from membench.ui.models import is_command
from membench.ui.run_picker import run_label
from membench.ui.shell import explained
from membench.ui.state import database, settings

_FORMS_KEPT = 50
# Edited forms by the URL's `?form=`, so that a reload finds them. They stay in memory, since an option may
# hold a secret.
_forms: OrderedDict[str, RunForm] = OrderedDict()


def show_launch() -> None:
    steps, summary = st.columns([7, 3], gap="medium")
    with steps, st.container(gap="xsmall", key="launch-form"):
        with st.container(gap="xsmall"):
            form = _current_form()
            with st.container(horizontal=True, vertical_alignment="center"):
                plain.heading("Launch a bake-off", "Every system gets the same questions, models and limits.")
                with st.container(width="content"):
                    show_clickable(
                        "presets",
                        "presets",
                        lambda name: PRESETS[name].apply(form),
                        presets=PRESETS,
                        form=form,
                    )
            if form.notes:
                plain.notice("\n".join(form.notes))
        opened, obstacles = choose_data(form)
        obstacles += choose_systems(form, opened)
        plain.section("3. Questions and models")
        choose_conditions(form, opened)
    show_connection()
    with summary, st.container(border=True, key="launch-summary", gap="xsmall"):
        show_summary(form, opened, obstacles)
        offer_example()


def _current_form() -> RunForm:
    if source := st.query_params.pop("clone", None):
        with explained():
            run = get_run(database(), source)
            clone = st.session_state["form"] = RunForm.cloned(run, settings())
            clone.notes.insert(0, f"Cloned from {run_label(run)}.")
    if "form" not in st.session_state and (token := st.session_state.get("form_token", "")) in _forms:
        st.session_state["form"] = deepcopy(_forms[token])
    if "form" not in st.session_state:
        first = st.session_state["form"] = RunForm([])
        PRESETS["demo"].apply(first)
        reader, judge = (
            None if is_command(m) else m for m in (settings().answer_model, settings().judge_model)
        )
        first.values |= {"answer_model": reader, "judge_models": [judge] if judge else []}
        if "form_token" in st.session_state:
            first.notes.append(
                "Your earlier choices are gone, since they last only until the dashboard stops."
            )
        st.session_state["first_form"] = deepcopy(first)
    form: RunForm = st.session_state["form"]
    if form != st.session_state.get("first_form") or "form_token" in st.session_state:
        _keep_for_reload(form)
    return form


def _keep_for_reload(form: RunForm) -> None:
    token = st.session_state.setdefault("form_token", secrets.token_hex(8))
    _forms.pop(token, None)
    _forms[token] = form
    while len(_forms) > _FORMS_KEPT:
        _forms.popitem(last=False)
    if st.query_params.get("form") != token:
        st.query_params["form"] = token
