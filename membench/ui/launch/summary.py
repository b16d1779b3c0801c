"""Shows what Start would do: the sample, the estimate and the equivalent command."""

from collections import Counter

import streamlit as st

from membench.benchmarks.registry import get_benchmark
from membench.benchmarks.sampling import select
from membench.command_line import command_for
from membench.engine.launching import start_run
from membench.engine.planning.destinations import destinations
from membench.errors import InputError, MembenchError
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.jobs import BackgroundWork
from membench.ui.launch.datasets import OpenedData
from membench.ui.launch.estimate import show_estimate
from membench.ui.launch.fields import text_field
from membench.ui.launch.form import RunForm
from membench.ui.navigation import go
from membench.ui.setup.variables import point_to_setup
from membench.ui.state import settings


def show_summary(form: RunForm, opened: OpenedData | None, obstacles: list[str]) -> None:
    spec, sample = None, None
    benchmark = get_benchmark(form["benchmark"])
    try:
        spec = form.spec(settings())
        sample = select(benchmark, opened.dataset, spec) if opened else None
    except InputError as error:
        obstacles = [*obstacles, str(error)]

    plain.show(
        "launch_summary",
        benchmark=benchmark,
        form=form,
        spec=spec,
        sample=sample,
        counts=Counter(ref.category for ref in sample.questions) if sample else None,
        cases=len({ref.case for ref in sample.questions}) if sample else None,
        coverage=_coverage(
            benchmark.smoke, opened, bool(sample and sample.narrowed) or form["until_settled"]
        ),
        obstacles=list(map(in_page_words, dict.fromkeys(obstacles))),
    )
    with st.container():
        if spec and not obstacles:
            show_estimate(spec, opened)
            if benchmark.needs_data:
                plain.caption(destinations(spec, settings()))
    st.text_input(
        "Name",
        placeholder="Name this run (optional)",
        label_visibility="collapsed",
        **text_field(form, "name"),
    )
    starting = BackgroundWork("start")
    status = st.container(key="launch-start", gap="xsmall")
    status.button(
        "Start",
        type="primary",
        icon=":material/play_arrow:",
        width="stretch",
        disabled=bool(obstacles) or starting.pending,
        on_click=starting.begin,
        # The form is read on the click, which may arrive together with a last edit.
        args=(lambda: start_run(form.spec(settings()), settings()),),
    )
    if spec:
        with st.expander("The same in a terminal"):
            st.code(command_for(spec), "bash", wrap_lines=True)
    with status:
        if starting.pending:
            try:
                run_id = starting.started("Starting")
                form.values["name"], form.notes = None, []  # They were about the run that has just begun.
                go("Runs", run=run_id)
            except MembenchError as error:
                st.session_state["refusal"] = str(error)
                st.rerun()  # So that Start is offered again.
        if refusal := st.session_state.pop("refusal", None):
            plain.notice(in_page_words(refusal), "error")
            point_to_setup(refusal)


def _coverage(smoke: bool, opened: OpenedData | None, narrowed: bool) -> str | None:
    """Return the coverage that the run will have if nothing fails, or None until the data has been read."""
    if smoke:
        return "smoke"
    if opened is None:
        return None
    return "partial" if narrowed or opened.dataset.identity.differs_from_pin else "complete"
