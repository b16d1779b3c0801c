"""Imports verdicts made elsewhere, such as by a benchmark's own scorer, as a judging pass."""

import streamlit as st

from membench.benchmarks.registry import get_benchmark
from membench.engine.judging.import_verdicts import import_verdicts
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.loading import report_of
from membench.ui.navigation import link
from membench.ui.scorecard.downloads import answer_sets
from membench.ui.state import database
from membench.ui.uploads import save_upload

_UPLOADERS_IN_A_ROW = 3


def show_official(run: Run) -> None:
    if get_benchmark(run.spec.benchmark).has_official_verdicts:
        plain.section(
            "Verdicts from the official scorer",
            "Export each system's answers, run the benchmark's own scorer on them, and add its output "
            "here. A complete run with such verdicts is stamped as scored.",
        )
    else:
        plain.section(
            "Imported verdicts",
            "Export each system's answers, mark them elsewhere, and add the verdicts here. This benchmark "
            "has no official scorer that gives true or false, so the run is not stamped as scored.",
        )
    link("Scorecard", "Export the answers", run=run.id, export="1")
    sets = answer_sets(report_of(run))
    if not sets:
        plain.empty("This run has no answers yet", "Wait for it, or resume it on the Runs page.")
        return
    imports = st.session_state.setdefault(f"official:{run.id}", [])
    files = []
    for at, label in enumerate(sets):
        if at % _UPLOADERS_IN_A_ROW == 0:
            columns = st.columns(_UPLOADERS_IN_A_ROW)
        with columns[at % _UPLOADERS_IN_A_ROW].container(gap="xsmall"):
            plain.show("chart_title", title=label)
            # The key changes after an import, so that a second click cannot add the same pass again.
            key = f"official:{run.id}:{len(imports)}:{at}"
            files.append(st.file_uploader(f"Verdicts {at + 1}", key=key, label_visibility="collapsed"))
    plain.caption(
        "Each line is a JSON object with question_id, and true or false under autoeval_label, correct, "
        "label or verdict. "
        "The files become one judging pass, which covers the whole run, so every file is needed."
    )
    if st.button("Import as a pass", type="primary", disabled=None in files):
        paths = [save_upload(file.name, file.getvalue()) for file in files if file]
        imports.append(import_verdicts(database(), run, paths, [system for system, _ in sets.values()]))
        st.rerun()
    if imports:
        plain.notice(f"Imported as pass {imports[-1]}.", "success")
        link("Scorecard", "See the scorecard", run=run.id)
