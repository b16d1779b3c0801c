"""Draws the choice between planted and model-written questions, the estimate, and the draft's progress."""

import hashlib
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import streamlit as st

from membench.drafting.job import DraftResult, start_draft, start_estimate
from membench.drafting.logs import LogSummary
from membench.drafting.spec import MOST_PLANTED, MOST_QUESTIONS, DraftSpec
from membench.drafting.workspace import Workspace
from membench.drafting.writing.estimate import DraftEstimate, destination
from membench.errors import InputError
from membench.model_config import Spending, format_model_options, redact_model_options
from membench.reports.wording import calls_and_cost, counted
from membench.store.jobs import ACTIVE
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.jobs import follow_job
from membench.ui.logs.fields import field
from membench.ui.logs.steps import Step
from membench.ui.models import pick_model, require_endpoint_models
from membench.ui.navigation import link
from membench.ui.spending import spending_form
from membench.ui.state import settings

_WAYS = {False: "Plant facts, with no key", True: "Have a model write them"}


def draft_step(workspace: Workspace) -> Step | None:
    """Return the step that drafts the questions, or None while the choices are incomplete."""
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
    chosen = workspace.choices()
    require_endpoint_models(workspace.spec().model)
    if (running := draft_step(workspace)) and running.running:
        _follow(running)
        return
    spending: Callable[[], Spending] = Spending
    if chosen.with_model:
        key = f"logs:{workspace.id}:spending"
        typed = st.session_state.setdefault(key, {})
        spending = spending_form(key, [chosen.model], chosen.spending, kept=typed)
    spec = _spec(workspace, spending())
    step = Step(workspace, "draft", spec.output.name)
    if not spec.model:
        plain.caption(
            f"Invented facts are added to the histories of {counted(summary.people, *summary.owners)}, "
            "each with a question about it. Nothing leaves this machine."
        )
    elif not _show_estimate(workspace, spec, spec.model):
        return
    _follow(step)

    def begin() -> None:
        with suppress(InputError):  # The page says what is wrong when it is drawn.
            latest = _spec(workspace, spending()) if spec.model else workspace.spec()
            now = Step(workspace, "draft", latest.output.name)
            # A click that arrives with an edit would send logs under a destination that was never shown.
            if "result" not in now.outcome and (now == step or not latest.model):
                now.begin(lambda: start_draft(latest, settings()), _saved_draft)

    label = "Send and write the questions" if spec.model else "Plant the facts"
    st.button(label, type="primary", icon=":material/play_arrow:", on_click=begin)
    with st.expander("The same in a terminal"):
        st.code(_command_for(spec), "bash", wrap_lines=True)


def _spec(workspace: Workspace, spending: Spending) -> DraftSpec:
    """Save the spending, and describe the draft. A secret model option is not saved, but is still used."""
    if not workspace.choices().with_model:
        return workspace.spec()
    workspace.change_spending(spending)
    return workspace.spec().model_copy(update={"model_options": spending.model_options})


def _follow(step: Step) -> None:
    running, outcome = step.running, step.outcome
    if "result" in outcome and (step.workspace.folder / step.inputs).exists():
        st.rerun()  # It has finished since the page began to be drawn.
    if "job" in outcome and "result" not in outcome:
        job = follow_job(outcome["job"], "" if "error" in outcome else "Start it again to carry on.")
        if job.state in ACTIVE:
            plain.caption("It goes on if you close this tab.")
            return
    elif "error" in outcome:
        plain.notice(in_page_words(outcome["error"]), "error")
    if running:
        step.wait("Making the questions", outcome)


def _show_estimate(workspace: Workspace, spec: DraftSpec, model: str) -> bool:
    plain.notice(destination(model, settings(), redact=spec.redact), "warning")
    inputs = repr((spec, settings().endpoint("answer").on_loopback))
    step = Step(workspace, "estimate", hashlib.sha256(inputs.encode()).hexdigest())
    if not (outcome := step.outcome):
        step.begin(lambda: start_estimate(spec, settings()), _saved_estimate)
        step.wait("Estimating", outcome)
    if "error" in outcome:
        plain.notice(in_page_words(outcome["error"]), "error")
        st.button("Estimate again", on_click=step.forget)
        return False
    summary, *warnings = outcome["result"]
    plain.caption(summary)
    for warning in warnings:
        plain.notice(in_page_words(warning), "warning")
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
    for flag, given in (("--column", spec.layout.columns), ("--role", spec.layout.roles)):
        words += [word for pair in given.items() for word in (flag, "=".join(pair))]
    words += [word for name in spec.layout.segments for word in ("--segment", name)]
    for model, (sent, made) in spec.prices.items():
        words += ["--price", f"{model}={sent},{made}"]
    for option in format_model_options(redact_model_options(spec.model_options)):
        words += ["--model-option", option]
    return shlex.join(words + ["--no-redact"] * (not spec.redact))
