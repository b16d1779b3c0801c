"""Lays out the Questions page."""

import streamlit as st

from membench.reports.analysis.causes import CAUSES
from membench.reports.analysis.doubts import unsound_verdicts
from membench.reports.compare.conditions import mismatches
from membench.reports.render.suspects import suspect_golds
from membench.store.question_lookup import flagged_ids, ids_with_text
from membench.store.runs import list_runs
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.explain import offer_explanation
from membench.ui.loading import report_of
from membench.ui.people import show_who_is_who
from membench.ui.questions import controls, golds
from membench.ui.questions.detail import show_question
from membench.ui.questions.export import offer_export
from membench.ui.questions.grid import Grid
from membench.ui.questions.listing import show_grid
from membench.ui.questions.view import View
from membench.ui.run_picker import stamp
from membench.ui.state import database


def show_questions(run: Run) -> None:
    db, view = database(), View.of(st.query_params)
    golds.finish_repair(run)
    data = run.plan_json["dataset"]["sha256"]
    others = [
        each for each in list_runs(db) if each.id != run.id and each.plan_json["dataset"]["sha256"] == data
    ]
    reports = [report_of(run), *(report_of(other) for other in others if other.id == view.against)]
    stamp(reports[0].card)
    for warning in unsound_verdicts(reports[0].card):
        plain.notice(warning, "warning")
    if view.against and len(reports) == 1:
        plain.notice(f"There is no other run {view.against} on the same data to compare with.", "warning")
        view = View.of(view.parameters(against=""))
    grid = Grid.of(*reports)
    id_sets = [flagged_ids(db, run.id)] if view.show == "flagged" else []
    id_sets += [ids_with_text(db, run.id, view.text)] if view.text else []
    suspects = suspect_golds(reports[0])
    id_sets += [{each.id for each in suspects}] if view.show == "suspect" else []
    if view.question:
        golds.offer_repair(run, view, suspects)
        show_question(view, grid, grid.select(view, id_sets), reports)
        return

    with st.container(gap="xsmall"):
        bar = st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center")
        with bar:
            controls.choose_show(view, run, reports[0])
        controls.choose_filters(view, grid, reports[0], others)
        offer_explanation(run)
    rows = grid.select(view, id_sets)
    with bar, st.container(horizontal=True, width="content"):
        unfiltered = View(run=run.id, against=view.against).parameters()
        if view.parameters(page="") != unfiltered:
            st.button(
                "Clear filters", type="tertiary", on_click=st.query_params.from_dict, args=(unfiltered,)
            )
        offer_export(reports[0], grid, rows)
    if differences := mismatches([report.card for report in reports]):
        plain.notice("\n".join(["The two runs were not set up alike.", *map(str, differences)]), "quiet")
    if view.cause in CAUSES:
        plain.notice(f"{CAUSES[view.cause].title}: {CAUSES[view.cause].rule}")
    golds.point_out(run, view, suspects)
    if len(rows):
        show_grid(view, grid, rows)
    else:
        plain.empty("No question matches", "Widen the filters, or clear them.")
    show_who_is_who(run.plan_json["dataset"]["notes"])
