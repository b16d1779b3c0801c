"""Shows the verdict of `membench gate` for two runs that share a system."""

import math
from collections.abc import Sequence
from typing import Any

import streamlit as st

from membench.errors import InputError
from membench.reports.compare.gate import GateResult, run_gate
from membench.reports.compare.gate_checks import GateRules
from membench.reports.render import gate as rendering
from membench.reports.scorecard import Report
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.field_names import in_page_words
from membench.ui.loading import derived
from membench.ui.scorecard.pieces import RESULT_TONES, show_table

# The label and the largest value of each field of GateRules. The field's name is also its URL parameter.
_NUMBERS = {
    "margin": ("Margin, in points", 99.0),
    "max_cost": ("Most dollars for 1,000 questions", 1e9),
    "max_context_tokens": ("Most context tokens, on average", 1e9),
    "max_latency": ("Most seconds of p95 latency", 1e9),
}


def show_gate(reports: Sequence[Report]) -> None:
    """Draw the gate for two runs. The older one is the baseline, unless the user swaps them."""
    swapped = st.query_params.get("swap") == "1"
    base, new = sorted(reports, key=lambda each: each.card.run.created_at or "")[:: -1 if swapped else 1]
    present = {system.name for system in new.card.systems}
    shared = [each.name for each in base.card.systems if each.role == "contender" and each.name in present]
    if not shared:
        return
    given = {name: _from_url(name) for name in _NUMBERS}
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    rules = GateRules(**chosen)
    with st.container(border=True, key="gate"):
        with st.container(horizontal=True, vertical_alignment="center"):
            baseline = "newer" if swapped else "older"
            plain.section("Did the change make it worse?", f"The {baseline} run is the baseline.")
            st.button(
                "Swap the sides",
                icon=":material/swap_horiz:",
                on_click=_set_in_url,
                args=["swap", None if swapped else 1],
            )
            with st.popover("Margin and limits", icon=":material/tune:"):
                for name in _NUMBERS:
                    _number(name, getattr(rules, name))
        known = derived(_results, base, new)
        try:
            if rules not in known:
                known[rules] = run_gate(base, new, rules, shared)
        except InputError as error:
            plain.notice(str(error), "warning")
            return
        result = known[rules]
        plain.notice(result.headline, RESULT_TONES[result.verdict])
        checks = [(system.name, check) for system in result.systems for check in system.checks]
        checks.sort(key=lambda each: list(RESULT_TONES).index(each[1].verdict))
        plain.show("gate_checks", checks=checks, tones=RESULT_TONES)
        for note in result.notes:
            plain.caption(in_page_words(note))
        with st.expander("Changes by category and by question"):
            for table in rendering.tables(result):
                show_table(table)
            with st.container(horizontal=True):
                st.download_button(
                    "Comment in Markdown", rendering.markdown(result), "gate.md", on_click="ignore"
                )
                st.download_button("JUnit XML", rendering.junit(result), "gate.xml", on_click="ignore")


def _results(*_: Report) -> dict[GateRules, GateResult]:
    """Return an empty cache of gate results. `derived` keeps it until either report changes."""
    return {}


def _from_url(name: str) -> float | None:
    try:
        value = float(st.query_params.get(name, math.nan))
    except ValueError:
        return None
    return value if 0 <= value <= _NUMBERS[name][1] else None


def _number(name: str, value: float | None) -> None:
    label, most = _NUMBERS[name]
    tied = bound(f"gate_{name}", value, lambda typed: _set_in_url(name, typed))
    st.number_input(label, 0.0, most, None, 1.0, format="%g", placeholder="No limit", **tied)


def _set_in_url(name: str, value: float | None) -> None:
    if value is None:
        st.query_params.pop(name, None)
    else:
        st.query_params[name] = str(value)
