"""What Start would do: the sample, the estimate and the equivalent command."""

from collections import Counter

import streamlit as st

from membench.adapters.registry import BUILT_IN, catalogue
from membench.benchmarks.registry import get_benchmark
from membench.benchmarks.sampling import select
from membench.command_line import command_for
from membench.engine.estimate import Estimate
from membench.engine.supervisor import Launch, estimate_run, start_run
from membench.errors import InputError, MembenchError
from membench.spec import RunSpec
from membench.ui import plain
from membench.ui.jobs import Job
from membench.ui.launch.datasets import Opened, Source
from membench.ui.launch.draft import Draft
from membench.ui.launch.fields import text_field
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.state import settings

_POLL_S = 0.5


def show_summary(draft: Draft, opened: Opened | None, obstacles: list[str]) -> None:
    spec, sample = None, None
    benchmark = get_benchmark(draft["benchmark"])
    try:
        spec = draft.spec(settings())
        sample = select(benchmark, opened.dataset, spec) if opened else None
    except InputError as error:
        obstacles = [*obstacles, str(error)]
    if Source.of(draft).lacking:
        obstacles = [*obstacles, "Upload your data, or give its path."]

    plain.show(
        "launch_summary",
        benchmark=benchmark,
        draft=draft,
        spec=spec,
        sample=sample,
        counts=Counter(ref.category for ref in sample.questions) if sample else None,
        cases=len({ref.case for ref in sample.questions}) if sample else None,
        coverage=_coverage(benchmark.smoke, opened, sample.narrowed if sample else []),
        obstacles=list(dict.fromkeys(obstacles)),
    )
    with st.container():
        if spec and not obstacles:
            _estimate(spec, opened)
    st.text_input(
        "Name",
        placeholder="Name this run (optional)",
        label_visibility="collapsed",
        **text_field(draft, "name"),
    )
    starting = Job("start")
    st.button(
        "Start",
        type="primary",
        icon=":material/play_arrow:",
        width="stretch",
        disabled=bool(obstacles) or starting.pending,
        on_click=starting.begin,
        # Read on the click, which may arrive together with a last edit.
        args=(lambda: start_run(draft.spec(settings()), settings()),),
    )
    status = st.container()
    if spec:
        st.code(command_for(spec), "bash", wrap_lines=True)
    with status:
        if starting.pending:
            try:
                go("Runs", run=starting.started("Starting"))
            except MembenchError as error:
                st.session_state["refusal"] = str(error)
                st.rerun()  # So that Start is offered again.
        if refusal := st.session_state.pop("refusal", None):
            plain.notice(refusal, "error")


def _coverage(smoke: bool, opened: Opened | None, narrowed: list[str]) -> str | None:
    """The best that the run can be."""
    if smoke:
        return "smoke"
    if opened is None:
        return None
    return "partial" if narrowed or opened.dataset.identity.differs_from_pin else "complete"


def _estimate(spec: RunSpec, opened: Opened | None) -> None:
    keyless = {each.name for each in catalogue(settings()) if each.name in BUILT_IN and not each.info.keys}
    if spec.reader_model is None and all(entry.adapter in keyless for entry in spec.adapters):
        plain.show("estimate", estimate=Estimate([], 0, {}, []))
        return
    if opened is None:
        plain.caption("The estimate needs the data, so download or read it first.")
        return
    launch = _estimating(spec.changed(name=None), opened)
    if not launch.wait(0):
        _await(launch)
        return
    with explained():
        plain.show("estimate", estimate=launch.result())


def _estimating(spec: RunSpec, opened: Opened) -> Launch:
    """The worker for this spec. One for an earlier draft is stopped."""
    asked = (spec, settings(), opened)
    launch: Launch | None
    before, launch = st.session_state.get("estimating", (None, None))
    if launch is None or before != asked:
        if launch:
            launch.cancel()
        launch = estimate_run(spec, settings())
        st.session_state["estimating"] = (asked, launch)
    return launch


@st.fragment(run_every=_POLL_S)
def _await(launch: Launch) -> None:
    if launch.wait(0):
        st.rerun()
    plain.show("progress", task="Estimating the cost", share=None)
