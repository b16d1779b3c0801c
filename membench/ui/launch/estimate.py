"""Estimates the run's cost in a worker process while the user goes on editing."""

import time
from dataclasses import dataclass, field

import streamlit as st

from membench.adapters.registry import BUILT_IN, catalogue
from membench.engine.launching import estimate_run
from membench.engine.planning.costs import CostEstimate
from membench.engine.planning.sensitivity import sensitivity
from membench.jobs.supervisor import Launch
from membench.settings import Settings
from membench.spec import RunSpec
from membench.ui import plain
from membench.ui.launch.datasets import OpenedData
from membench.ui.shell import explained
from membench.ui.state import settings

_POLL_S = 0.5


@dataclass
class _EstimateRequest:
    spec: RunSpec
    settings: Settings
    data: OpenedData
    made_at: float = field(default_factory=time.monotonic, compare=False)
    launch: Launch | None = field(default=None, compare=False)


def is_free(spec: RunSpec) -> bool:
    """Tell whether a run is certain to cost nothing, and so needs no estimate."""
    keyless = {each.name for each in catalogue(settings()) if each.name in BUILT_IN and not each.info.keys}
    return spec.reader_model is None and all(entry.adapter in keyless for entry in spec.adapters)


def show_estimate(spec: RunSpec, opened: OpenedData | None) -> None:
    if is_free(spec):
        shown = sensitivity(opened.dataset, spec, free_to_ingest=True) if opened else ""
        plain.show("estimate", estimate=CostEstimate([], "", [], [], sensitivity=shown))
        return
    if opened is None:
        plain.caption("The estimate needs the data, so download or read it first.")
        return
    wanted = _EstimateRequest(spec.changed(name=None), settings(), opened)
    request: _EstimateRequest = st.session_state.setdefault("estimate", wanted)
    if request != wanted:
        if request.launch:
            request.launch.cancel()
        request = st.session_state["estimate"] = wanted
    if request.launch and request.launch.wait(0):
        with explained():
            plain.show("estimate", estimate=request.launch.result())
    else:
        _await(request)


@st.fragment(run_every=_POLL_S)
def _await(request: _EstimateRequest) -> None:
    if request.launch is None:
        if time.monotonic() - request.made_at > _POLL_S:  # Wait for a pause in the editing.
            request.launch = estimate_run(request.spec, request.settings)
    elif request.launch.wait(0):
        st.rerun()
    plain.show("progress", task="Estimating the cost", share=None)
