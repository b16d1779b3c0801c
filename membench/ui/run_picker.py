"""Chooses the run that a page is about, and keeps it in the URL as `?run=`."""

import re
from datetime import datetime

import streamlit as st

from membench.reports.model import Scorecard
from membench.reports.names import short_names, shortened
from membench.reports.wording import counted
from membench.spec import TOKENS_FOR_K_HITS
from membench.store.runs import list_runs
from membench.store.tables import AuditRow, Job, Run
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.bundles import offer_import
from membench.ui.example import offer_example
from membench.ui.navigation import link
from membench.ui.state import database

_LAST = "last_run"
_COUNTS_CASES = re.compile(r"\d cases$")  # Scorecards store this word, and pages say "conversations".
_LONGEST_TITLE = 71  # Letters that fit in the picker on a small laptop, beside k, the date and the id.
_FEW_SYSTEMS = 3  # A title names up to this many systems, however long their names are.
_ALWAYS_FITS = 25  # Letters that the picker shows even on a phone.


def run_title(run: Run) -> str:
    plan = run.plan_json
    contenders = [each for each in plan["systems"] if each["role"] == "contender"] or plan["systems"]
    short = short_names(each["name"] for each in plan["systems"])
    names = ", ".join(short[each["name"]] for each in contenders)
    if len(contenders) > _FEW_SYSTEMS and len(names) > _LONGEST_TITLE:
        names = counted(len(contenders), "system")
    return run.name or f"{plan['dataset']['name']}: {names}"


def started(job: Run | Job | AuditRow) -> str:
    return f"{datetime.fromtimestamp(job.created_at):%d %b %H:%M}"


def run_label(run: Run) -> str:
    short = shortened(run_title(run), _LONGEST_TITLE)
    return f"{short} · {run_setting(run)} · {started(run)} · {run.id}"


def run_setting(run: Run) -> str:
    """Return a run's k or context size, which tells the runs of a sweep apart."""
    spec = run.spec_json
    k, size = f"k = {spec['k']}", counted(spec["context_tokens"], "token")
    if spec["k"] is None or spec.get("fill_context"):
        return size
    return k if spec["context_tokens"] == TOKENS_FOR_K_HITS else f"{k}, {size}"


def current_run(runs: list[Run]) -> Run | None:
    """Return the URL's run, or else the last one looked at, or else the newest. If there is none, say so."""
    if not runs:
        plain.empty("No runs yet", "Start the demo. It needs no key and takes a few seconds.")
        link("Launch", "Launch a bake-off")
        offer_example()
        offer_import()
        return None
    by_id = {run.id: run for run in runs} | {"latest": runs[0]}
    wanted = st.query_params.get("run")
    if wanted and wanted not in by_id:
        plain.notice(f"There is no run {wanted}. It may have been deleted. Choose another.", "warning")
        return None
    run = by_id.get(wanted or st.session_state.get(_LAST, "latest"), runs[0])
    st.session_state[_LAST] = run.id
    if wanted != run.id:
        st.query_params["run"] = run.id
    return run


def pick_run(title: str, subtitle: str = "") -> Run | None:
    """Draw the page's heading with a choice of runs beside it, and return the chosen run."""
    runs = list_runs(database())
    left, right = st.columns([4, 5], vertical_alignment="center")
    with left:
        plain.heading(title, subtitle)
    run = current_run(runs)
    if runs:
        labels = {each.id: run_label(each) for each in runs}
        right.selectbox(
            "Run",
            labels,
            None,
            format_func=labels.__getitem__,
            label_visibility="collapsed",
            placeholder="Choose a run",
            required=True,
            **bound("run_picker", run and run.id, _switch_to),
        )
    if run and len(run_title(run)) > _ALWAYS_FITS:
        with right:
            plain.show("picked_run", title=run_title(run), cut=len(run_title(run)) > _LONGEST_TITLE)
    return run


def stamp(card: Scorecard) -> None:
    """Show the run's coverage, and the conditions behind its figures."""
    reasons = [
        re.sub(r"\bcase(?=s?\b)", "conversation", reason) if _COUNTS_CASES.search(reason) else reason
        for reason in card.coverage_reasons
    ]
    plain.show("stamp", card=card, setup=card.disclosure, reasons=reasons)


def _switch_to(run_id: str) -> None:
    st.query_params.from_dict({"run": run_id})  # The other parameters belong to the run that is being left.
