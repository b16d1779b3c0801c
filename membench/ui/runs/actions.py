"""Draws a run's action buttons. All are always drawn, so that none moves when the run's state changes."""

from functools import partial
from typing import Any

import streamlit as st

from membench.adapters.registry import BUILT_IN, require_no_local_code
from membench.engine.launching import resume_run
from membench.engine.run.cleanup import left_on_servers
from membench.errors import MembenchError
from membench.jobs.supervisor import Launch
from membench.redaction import REDACTED
from membench.spec import RunSpec, SystemSpec
from membench.store.jobs import ACTIVE
from membench.store.progress import current_pass, stopped_pass
from membench.store.runs import update_run
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.jobs import BackgroundWork, cancel_button, confirm_deletion, estimate_on_request
from membench.ui.judge.passes import NEW_PASS, rejudge_form
from membench.ui.loading import report_of
from membench.ui.navigation import go
from membench.ui.run_picker import run_label
from membench.ui.setup.variables import point_to_setup
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import database, settings


def offer_actions(run: Run) -> None:
    active = run.state in ACTIVE
    resuming, deleting = BackgroundWork(f"resume {run.id}"), BackgroundWork(f"delete {run.id}")
    if active or f"resume_refusal:{run.id}" in st.session_state:  # An open popover would hide the news.
        st.session_state.update({f"resuming:{run.id}": False, f"rejudging:{run.id}": False})
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open scorecard", icon=":material/analytics:", type="primary"):
            go("Scorecard", run=run.id)
        if st.button("Inspect questions", icon=":material/grid_view:"):
            go("Questions", run=run.id)
        st.space("stretch")
        cancel_button(run.job, "cancel_run")
        with st.popover(
            "Resume", disabled=active or not _has_work_left(run), key=f"resuming:{run.id}", on_change="rerun"
        ):
            _resume_form(run, resuming)
        has_answers = (
            run.plan.reader or run.kind == "answers" or any(s.answers_itself for s in run.plan.systems)
        )
        rejudging = st.popover(
            "Re-judge",
            type="tertiary",
            disabled=active or not has_answers,
            key=f"rejudging:{run.id}",
            on_change="rerun",
        )
        if rejudging.open and not active:
            with rejudging, st.container(width=380):
                plain.caption(NEW_PASS)
                rejudge_form(run)
        if st.button("Clone", type="tertiary", disabled=run.kind == "answers" or run.imported is not None):
            go("Launch", clone=run.id)
        with st.popover("Name and note", type="tertiary"):
            _naming_form(run)
        # The key holds the run's id, so that the popover does not stay open for the next run.
        with st.popover("Delete", type="tertiary", disabled=active, key=f"delete:{run.id}"):
            plain.caption(
                f"This erases {run_label(run)}, with its results, log and kept memories. Uploads, drafted "
                "questions with your review, and saved replies go too, unless another run uses them."
            )
            for line in left_on_servers(database(), run.id):
                plain.notice(in_page_words(line), "warning")
            confirm_deletion(run.id, deleting)
    with st.container(), explained():
        if resuming.pending:
            try:
                resuming.started("Resuming")
                st.rerun()
            except MembenchError as error:
                st.session_state[f"resume_refusal:{run.id}"] = str(error)
                st.rerun()
        if refusal := st.session_state.pop(f"resume_refusal:{run.id}", None):
            plain.notice(in_page_words(refusal), "error")
            point_to_setup(refusal)
        if deleting.pending:
            deleting.result("Deleting")
            st.query_params.clear()
            st.rerun()


def _has_work_left(run: Run) -> bool:
    if run.has_imported_pass(current_pass(database(), run.id)):
        return False
    counts = [system.counts for system in report_of(run).card.systems]
    stopped = run.state != "finished" or _is_finished_race(run) or stopped_pass(database(), run.id)
    return bool(stopped) or any(c.error or c.unjudged for c in counts)


def _is_finished_race(run: Run) -> bool:
    """Tell whether `--until-settled` has ended, so that a resume would make it a full, ordinary run."""
    ended = run.plan.race and run.state == "finished" and not run.imported
    return bool(ended) and not stopped_pass(database(), run.id)


def _resume_form(run: Run, resuming: BackgroundWork) -> None:
    spec = run.spec
    cases_key = f"acknowledge:{run.id}"
    hidden = [
        (number, option)
        for number, entry in enumerate(spec.adapters)
        for option, value in entry.options.items()
        if REDACTED in value and entry.adapter in BUILT_IN
    ]

    def resume(**how: bool) -> Launch:
        state = st.session_state
        entries: dict[int, SystemSpec] = {}
        for number, option in hidden:
            entry = entries.get(number, spec.adapters[number])
            if secret := state[f"secret:{run.id}:{number}:{option}"]:
                entries[number] = entry.model_copy(update={"options": entry.options | {option: secret}})
        if entries:
            require_no_local_code(RunSpec(benchmark=spec.benchmark, adapters=[*entries.values()]), settings())
        wanted = dict(spending()) | {"acknowledge": tuple(state[cases_key])}
        changes: dict[str, Any] = {
            name: value for name, value in wanted.items() if value != getattr(spec, name)
        }
        return resume_run(run.id, settings(), list(entries.values()), **changes, **how)

    with st.form(f"resume:{run.id}", border=False, width=440):
        in_full = _is_finished_race(run)
        work = (
            "Gives every system all the conversations that it has not had"
            if in_full
            else "Does what is pending"
        )
        plain.caption(f"{work}, and retries errors and unjudged answers. Wrong answers stay wrong.")
        judging = report_of(run).card.judging
        spending = spending_form(
            f"spending:{run.id}",
            [spec.reader_model, *(judging.models if judging else ())],
            spec.gateway_config,
            expanded=run.state == "paused",
        )
        st.expander("Conversations that a system refused", bool(spec.acknowledge)).multiselect(
            "Conversations to acknowledge as sensitive",
            spec.acknowledge,
            spec.acknowledge,
            key=cases_key,
            accept_new_options=True,
            placeholder="Type their ids",
        )
        for number, option in hidden:
            st.text_input(
                f"The option {option} of {spec.adapters[number].adapter}, which was not stored",
                type="password",
                key=f"secret:{run.id}:{number}:{option}",
            )
        label = "Go on to the full run" if in_full else "Resume the run"
        st.form_submit_button(label, type="primary", on_click=resuming.begin, args=(resume,))
        dry_run = partial(resume, dry_run=True)
        if estimate := estimate_on_request(f"resume {run.id}", str(run.revision), dry_run, in_form=True):
            plain.show("estimate", estimate=estimate)


def _naming_form(run: Run) -> None:
    def save() -> None:
        name, note = st.session_state[f"name:{run.id}"], st.session_state[f"note:{run.id}"]
        update_run(database(), run.id, name=name.strip() or None, note=note)

    with st.form(f"naming:{run.id}", border=False, width=340):
        st.text_input("Name", run.name or "", key=f"name:{run.id}")
        st.text_area("Note", run.note, key=f"note:{run.id}", help="It goes into the scorecard.")
        st.form_submit_button("Save", type="primary", on_click=save)
