"""Draws the choice between planted and model-written questions, the estimate, and the draft's progress."""

import shlex
from typing import Any

import streamlit as st

from membench.drafting.job import DraftResult, start_draft, start_estimate
from membench.drafting.logs import LogSummary
from membench.drafting.spec import MOST_PLANTED, MOST_QUESTIONS, DraftSpec
from membench.drafting.workspace import Workspace
from membench.drafting.writing.spending import DraftEstimate, destination
from membench.errors import InputError
from membench.reports.wording import calls_and_cost, counted
from membench.ui import plain
from membench.ui.logs.fields import field
from membench.ui.logs.steps import Step
from membench.ui.models import pick_model, require_endpoint_models
from membench.ui.navigation import link
from membench.ui.state import settings
from membench.ui.uploads import named

_WAYS = {False: "Plant facts, with no key", True: "Have a model write them"}


def draft_step(workspace: Workspace) -> Step | None:
    """None while the choices are incomplete."""
    try:
        return Step(workspace, "draft", workspace.spec().output.name)
    except InputError:
        return None


def choose_questions(workspace: Workspace, summary: LogSummary, *, locked: bool) -> None:
    st.radio(
        "Questions",
        _WAYS,
        format_func=_WAYS.__getitem__,
        horizontal=True,
        label_visibility="collapsed",
        disabled=locked,
        **field(workspace, "with_model"),
    )
    with_model = workspace.choices().with_model
    widget: dict[str, Any] = {"width": 200, "disabled": locked}
    with st.container(horizontal=True):
        if with_model:
            pick_model("Model", role="answer", width=300, disabled=locked, **field(workspace, "model"))
            st.number_input("Questions in all", 1, MOST_QUESTIONS, **widget, **field(workspace, "questions"))
            widget_of_budget = {"value": None, "format": "%g", "placeholder": "No cap", **widget}
            st.number_input(
                "Budget in dollars", 0.0, step=1.0, **widget_of_budget, **field(workspace, "budget")
            )
        else:
            st.number_input("Facts for each person", 1, MOST_PLANTED, **widget, **field(workspace, "plant"))
        st.number_input("Seed", 0, 2**31, **widget, **field(workspace, "seed"))
    if with_model and not settings().endpoint("answer").configured:
        plain.notice("No model is set up yet.", "warning")
        link("Setup", "Add a key or a server")
    elif with_model and not workspace.choices().model:
        plain.caption("Choose a model, to see the estimate and where the logs would go.")
    else:
        _offer_draft(workspace, summary)


def _offer_draft(workspace: Workspace, summary: LogSummary) -> None:
    spec = workspace.spec()
    require_endpoint_models(spec.model)
    step = Step(workspace, "draft", spec.output.name)
    if not spec.model:
        plain.caption(
            f"Invented facts are added to the histories of {counted(summary.people, *summary.owners)}, "
            "each with a question about it. Nothing leaves this machine."
        )
    elif not _show_estimate(workspace, spec, spec.model):
        return
    if step.running:
        st.button("Stop", icon=":material/stop:", on_click=step.cancel)
        plain.caption("It goes on if you close this tab.")
        step.wait("Making the questions")
    if error := step.outcome.get("error"):
        plain.notice(named(error), "error")

    def begin() -> None:
        # A click that arrives with an edit would send logs under a destination that was never shown.
        now = draft_step(workspace)
        if now and "result" not in now.outcome and (now == step or not workspace.choices().with_model):
            now.begin(lambda: start_draft(workspace.spec(), settings()), _saved_draft)

    label = "Send and write the questions" if spec.model else "Plant the facts"
    st.button(label, type="primary", icon=":material/play_arrow:", on_click=begin)
    st.code(_command_for(spec), "bash", wrap_lines=True)


def _show_estimate(workspace: Workspace, spec: DraftSpec, model: str) -> bool:
    plain.notice(destination(model, settings(), redact=spec.redact), "warning")
    step = Step(workspace, "estimate", repr((spec, settings().endpoint("answer").on_loopback)))
    if not (outcome := step.outcome):
        step.begin(lambda: start_estimate(spec, settings()), _saved_estimate)
        step.wait("Estimating")
    if "error" in outcome:
        plain.notice(named(outcome["error"]), "error")
        st.button("Estimate again", on_click=step.forget)
        return False
    plain.caption(" ".join(outcome["result"]))
    return True


def _saved_estimate(estimate: DraftEstimate) -> list[str]:
    return [estimate.summary, *estimate.warnings]


def _saved_draft(result: DraftResult) -> dict[str, Any]:
    spent = [calls_and_cost(result.calls, result.cost_usd)] if result.calls else []
    return {"warnings": result.warnings, "spent": spent}


def _command_for(spec: DraftSpec) -> str:
    flags = {
        "--plant": spec.plant,
        "--model": spec.model,
        "--questions": spec.questions,
        "--budget": spec.budget,
        "--group-by": spec.group_by,
        "--seed": spec.seed or None,
    }
    words = ["membench", "draft", "--logs", str(spec.logs), "--output", "questions.jsonl"]
    words += [word for flag, value in flags.items() if value is not None for word in (flag, str(value))]
    return shlex.join(words + ["--redact"] * spec.redact)
