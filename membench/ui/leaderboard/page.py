"""Ranks the systems of several runs together, or refuses and names each difference."""

import streamlit as st

from membench.reports.compare.combine import common_questions, on_common_questions
from membench.reports.compare.conditions import Mismatch, mismatches, only_in_questions
from membench.reports.compare.leaderboard import leaderboard
from membench.reports.compare.reproduction import reproductions
from membench.reports.compare.sweep import is_sweep
from membench.reports.render import sections
from membench.reports.scorecard import Report
from membench.reports.wording import counted, listed
from membench.store.jobs import ACTIVE
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.example import offer_example
from membench.ui.leaderboard.entries import Rankable, all_entries, comparable_with
from membench.ui.leaderboard.gate import show_gate
from membench.ui.leaderboard.imported import show_imported
from membench.ui.loading import derived
from membench.ui.navigation import link
from membench.ui.scorecard.checks import show_reproduction
from membench.ui.scorecard.pieces import show_table
from membench.ui.scorecard.sweep import show_sweep
from membench.ui.scorecard.views import show_report

_VIEWS = {"rank": "Rank runs", "imported": "Imported scorecards"}


def show() -> None:
    left, right = st.columns([3, 2], vertical_alignment="center")
    with left:
        plain.heading("Leaderboard", "Systems from different runs, ranked only where the conditions match.")
    view = "imported" if st.query_params.get("view") == "imported" else "rank"
    right.container(horizontal_alignment="right").segmented_control(
        "View",
        _VIEWS,
        format_func=_VIEWS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **bound("leaderboard_view", view, lambda chosen: st.query_params.update(view=chosen)),
    )
    if view == "imported":
        show_imported()
    else:
        _ranking()


def _ranking() -> None:
    entries = all_entries()
    if not entries:
        plain.empty("Nothing to rank yet", "Run a bake-off, or import somebody's scorecard.")
        link("Launch", "Launch a bake-off")
        offer_example()
        return
    chosen = _choose(entries)
    if not chosen:
        plain.empty("Nothing is chosen", "Choose runs or imported scorecards above.")
        return
    reports = _reports(chosen)
    cards = [report.card for report in reports]
    found = mismatches(cards)
    if is_sweep(cards):
        _refuse(chosen, reports, found)
        plain.section("Best setting", "As a sweep, these runs still show which setting suits each system.")
        show_sweep(reports)
    elif only_in_questions(found) and (shared := len(common_questions(reports))):
        plain.notice(
            "These runs were asked different questions, so their own scores do not compare.", "warning"
        )
        if st.toggle(f"Rank them on the {counted(shared, 'question')} that they share", key="common"):
            show_report(derived(_on_common, *reports))
    elif found:
        _refuse(chosen, reports, found)
    elif len(chosen) == 1:
        plain.caption(
            "Add another run on the same data, questions, k, context size, reader and judge to rank both."
        )
        show_report(reports[0], run_id=chosen[0].id if chosen[0].run else None)
    else:
        if len(reports) == 2:
            show_gate(reports)
        for repeat in reproductions(reports):
            show_reproduction(repeat.result, repeat.sentence)
        combined = derived(_combined, *reports)
        if len(combined.card.systems) < sum(len(card.systems) for card in cards):
            plain.caption("Entries with the same settings and results are shown once.")
        show_report(combined)
    show_table(sections.published(reports[0].card))


def _choose(entries: dict[str, Rankable]) -> list[Rankable]:
    """Draw the choice of runs, kept as `?runs=`. It starts as the newest finished run and those like it."""
    if "runs" not in st.query_params:
        finished = [entry for entry in entries.values() if entry.run and entry.run.state == "finished"]
        _remember(comparable_with(next(iter(finished or entries.values())), entries))
    wanted = [each for each in dict.fromkeys(st.query_params.get_all("runs")) if each]
    if gone := [each for each in wanted if each not in entries]:
        plain.notice(f"Left out, as there is no such run or scorecard: {listed(gone)}.", "warning")
    known = [each for each in wanted if each in entries]
    st.multiselect(
        "Runs and scorecards",
        entries,
        format_func=lambda each: entries[each].label,
        select_all=False,
        **bound("leaderboard_runs", known, _remember),
    )
    return [entries[each] for each in known]


def _reports(chosen: list[Rankable]) -> list[Report]:
    """Load the chosen reports. A run in progress is loaded once, or each change would rank all again."""
    live = {entry.id: entry for entry in chosen if entry.run and entry.run.state in ACTIVE}
    held: dict[str, Report] = st.session_state.get("held_reports", {})
    with st.container(horizontal=True, vertical_alignment="center"):
        if live:
            plain.notice(f"Still going, and shown as last loaded: {listed(list(live))}.")
            if st.button("Refresh now", icon=":material/refresh:"):
                held = {}
    held = st.session_state["held_reports"] = {name: held.get(name) or e.report for name, e in live.items()}
    return [held.get(entry.id) or entry.report for entry in chosen]


def _remember(ids: list[str]) -> None:
    st.query_params["runs"] = ids or ""


def _combined(*reports: Report) -> Report:
    return leaderboard(reports)


def _on_common(*reports: Report) -> Report:
    return leaderboard(on_common_questions(reports))


def _refuse(chosen: list[Rankable], reports: list[Report], found: list[Mismatch]) -> None:
    plain.notice(
        f"These cannot be ranked together, because they differ in {listed([m.condition for m in found])}. "
        "Keep those that match, or clone a run and give it the other's conditions.",
        "error",
    )
    rows = [[mismatch.condition, *mismatch.values] for mismatch in found]
    show_table(sections.Table("What differs", ["Condition", *(entry.label for entry in chosen)], rows))
    first, *others = (report.card for report in reports)
    matching = [chosen[0].id]
    matching += [e.id for e, card in zip(chosen[1:], others, strict=True) if not mismatches([first, card])]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Keep those that match the first", on_click=_remember, args=[matching])
        if chosen[0].run:
            link("Launch", "Clone the first, with other systems", clone=chosen[0].id)
