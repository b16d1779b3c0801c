"""Draws a run's action buttons. Every control is always there, so a change of state moves none."""

from typing import Any

import streamlit as st

from membench.adapters.registry import BUILT_IN, require_no_local_code
from membench.engine.process.supervisor import Launch, delete_run, resume_run
from membench.errors import MembenchError
from membench.redaction import REDACTED
from membench.spec import RunSpec, SystemSpec
from membench.store.runs import ACTIVE, request_cancel, update_run
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.budget import budget_field
from membench.ui.jobs import BackgroundWork
from membench.ui.judge.passes import rejudge_form
from membench.ui.loading import report_of
from membench.ui.navigation import go
from membench.ui.run_picker import run_label
from membench.ui.setup.variables import point_to_setup
from membench.ui.shell import explained
from membench.ui.state import database, settings


def offer_actions(run: Run) -> None:
    active = run.state in ACTIVE
    resuming, deleting = BackgroundWork(f"resume {run.id}"), BackgroundWork(f"delete {run.id}")
    if active or f"resume_refusal:{run.id}" in st.session_state:  # An open form would cover what follows.
        st.session_state.update({f"resuming:{run.id}": False, f"rejudging:{run.id}": False})
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Inspect questions", icon=":material/grid_view:", type="primary"):
            go("Questions", run=run.id)
        if st.button("Open scorecard", icon=":material/analytics:"):
            go("Scorecard", run=run.id)
        st.space("stretch")
        st.button(
            "Cancelling" if active and run.cancel_requested else "Cancel",
            key="cancel_run",
            icon=":material/stop_circle:",
            disabled=not active or run.cancel_requested,
            on_click=request_cancel,
            args=(database(), run.id),
        )
        with st.popover(
            "Resume", disabled=active or not _has_work_left(run), key=f"resuming:{run.id}", on_change="rerun"
        ):
            _resume_form(run, resuming)
        has_answers = (
            run.plan.reader or run.kind == "answers" or any(s.answers_itself for s in run.plan.systems)
        )
        rejudging = st.popover(
            "Re-judge", disabled=active or not has_answers, key=f"rejudging:{run.id}", on_change="rerun"
        )
        if rejudging.open and not active:
            with rejudging, st.container(width=380):
                plain.caption("A new pass covers every answer. Earlier passes are kept and disclosed.")
                rejudge_form(run)
        if st.button("Clone", disabled=run.kind == "answers"):
            go("Launch", clone=run.id)
        with st.popover("Name and note"):
            _naming_form(run)
        # Keyed by run, so that it is not left open over the next one.
        with st.popover("Delete", disabled=active, key=f"delete:{run.id}"):
            plain.caption(
                f"This removes {run_label(run)}, with its results, log and kept memories, "
                "and any uploaded file that no other run uses."
            )
            st.button(
                "Delete for good",
                key=f"confirm_delete:{run.id}",
                type="primary",
                on_click=deleting.begin,
                args=(lambda: delete_run(run.id, settings()),),
            )
    with st.container(), explained():
        if resuming.pending:
            try:
                resuming.started("Resuming")
                st.rerun()
            except MembenchError as error:
                st.session_state[f"resume_refusal:{run.id}"] = str(error)
                st.rerun()
        if refusal := st.session_state.pop(f"resume_refusal:{run.id}", None):
            plain.notice(refusal, "error")
            point_to_setup(refusal)
        if deleting.pending:
            deleting.result("Deleting")
            st.query_params.clear()
            st.rerun()


def _has_work_left(run: Run) -> bool:
    counts = [system.counts for system in report_of(run).card.systems]
    return run.state != "finished" or _stopped_early(run) or any(c.error or c.unjudged for c in counts)


def _stopped_early(run: Run) -> bool:
    race = run.plan.race
    return bool(race and run.state == "finished" and (race.settled or race.left))


def _resume_form(run: Run, job: BackgroundWork) -> None:
    spec = run.spec
    cases_key = f"acknowledge:{run.id}"
    hidden = [
        (number, option)
        for number, entry in enumerate(spec.adapters)
        for option, value in entry.options.items()
        if REDACTED in value and entry.adapter in BUILT_IN
    ]

    def resume() -> Launch:
        state = st.session_state
        entries: dict[int, SystemSpec] = {}
        for number, option in hidden:
            entry = entries.get(number, spec.adapters[number])
            if secret := state[f"secret:{run.id}:{number}:{option}"]:
                entries[number] = entry.model_copy(update={"options": entry.options | {option: secret}})
        if entries:
            require_no_local_code(RunSpec(benchmark=spec.benchmark, adapters=[*entries.values()]), settings())
        wanted: dict[str, Any] = {"budget": budget(), "acknowledge": tuple(state[cases_key])}
        changes = {name: value for name, value in wanted.items() if value != getattr(spec, name)}
        return resume_run(run.id, settings(), list(entries.values()), **changes)

    with st.form(f"resume:{run.id}", border=False, width=340):
        in_full = _stopped_early(run)
        work = (
            "Gives every system all the conversations that it has not had"
            if in_full
            else "Does what is pending"
        )
        plain.caption(f"{work}, and retries errors and unjudged answers. Wrong answers stay wrong.")
        budget = budget_field(f"budget:{run.id}", spec.budget)
        st.multiselect(
            "Conversations to acknowledge as sensitive",
            spec.acknowledge,
            spec.acknowledge,
            key=cases_key,
            accept_new_options=True,
            placeholder="Ids that a system refused",
        )
        for number, option in hidden:
            st.text_input(
                f"`{option}` of {spec.adapters[number].adapter}, which was not stored",
                type="password",
                key=f"secret:{run.id}:{number}:{option}",
            )
        label = "Go on to the full run" if in_full else "Resume the run"
        st.form_submit_button(label, type="primary", on_click=job.begin, args=(resume,))


def _naming_form(run: Run) -> None:
    def save() -> None:
        name, note = st.session_state[f"name:{run.id}"], st.session_state[f"note:{run.id}"]
        update_run(database(), run.id, name=name.strip() or None, note=note)

    with st.form(f"naming:{run.id}", border=False, width=340):
        st.text_input("Name", run.name or "", key=f"name:{run.id}")
        st.text_area("Note", run.note, key=f"note:{run.id}", help="It goes into the scorecard.")
        st.form_submit_button("Save", type="primary", on_click=save)
