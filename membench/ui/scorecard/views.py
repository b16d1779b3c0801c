"""Shows a report in full: its conclusion first, then tabs with the evidence."""

from collections.abc import Callable

import streamlit as st

from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.render import disclosure, sections
from membench.reports.render.brief import Brief, brief_of
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.charts.grids import category_heat_map, pairwise_wins
from membench.reports.render.charts.latency import latencies
from membench.reports.render.charts.recall import recall_against_k
from membench.reports.render.charts.trade_offs import trade_offs
from membench.reports.scorecard import Report
from membench.scoring.metrics import metric
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.loading import derived
from membench.ui.navigation import link
from membench.ui.run_picker import stamp
from membench.ui.scorecard import checks
from membench.ui.scorecard.advice import for_dashboard
from membench.ui.scorecard.audits import show_audits
from membench.ui.scorecard.bill import saved_assumptions, show_bill
from membench.ui.scorecard.downloads import show_downloads
from membench.ui.scorecard.failures import show_cause_chart, show_causes
from membench.ui.scorecard.pieces import show_chart, show_charts_in_pairs, show_table, show_tabs
from membench.ui.scorecard.standings import show_standings
from membench.ui.scorecard.sweep import other_settings, show_own_sweep

_HALF_WIDTH = 590  # Pixels, on a small laptop. A wider heat map takes a row of its own.


def show_report(report: Report, *, run_id: str | None = None) -> None:
    """`run_id` names the stored run behind it, if there is one, so that its questions can be opened."""
    card = for_display(report.card)
    with st.container(key="verdict", gap="xsmall"):
        assumptions = saved_assumptions()
        brief = brief_of(card, assumptions)
        colour = system_colours(card.systems).get(brief.decision.pick or "")
        plain.show("brief", brief=brief, pieces=for_dashboard(card, card.headline.sentence), colour=colour)
        with st.container(horizontal=True, vertical_alignment="center"):
            stamp(card)
            if run_id and card.judging and card.judging.source == "judge" and not card.judging.report_card:
                link("Judge", "Test this judge", run=run_id, tab="Report card")
        if card.warnings:
            plain.show("warnings", warnings=[for_dashboard(card, each) for each in card.warnings])
    views = {
        "Overview": lambda: _overview(card, brief, run_id),
        "Monthly bill": lambda: show_bill(card, assumptions),
        "Why it failed": lambda: show_causes(card, run_id),
        "Is the lead real?": lambda: _certainty(card, run_id),
        "Trade-offs": lambda: _trade_offs(card, report),
        "Audit": lambda: show_audits(card, run_id),
        "All figures": lambda: _figures(card),
        "Disclosure": lambda: _disclosure(card),
        "Export": lambda: show_downloads(report, assumptions),
    }
    if run_id and other_settings(report):
        views = {"Overview": views["Overview"], "Best setting": lambda: show_own_sweep(report)} | views
    if run_id:
        views["Verify and repeat"] = lambda: checks.show_checks(report)
    show_tabs(views)


def _overview(card: Scorecard, brief: Brief, run_id: str | None) -> None:
    names = list(dict.fromkeys([card.headline.metric, *(name for s in card.systems for name in s.metrics)]))
    name = chosen if (chosen := st.query_params.get("metric", "")) in names else names[0]
    show_standings(card, brief, name, lambda: _metric_picker(names, name))
    plain.show("brief_notes", brief=brief)
    _tables(card, sections.stopping)
    heat_map = category_heat_map(card, name)
    narrow = heat_map.least_width <= _HALF_WIDTH
    left, right = st.columns(2) if narrow else (st.container(), st.container())
    with left:
        show_chart(heat_map)
    with right:
        show_cause_chart(card, run_id)


def _metric_picker(names: list[str], name: str) -> None:
    st.selectbox(
        "Metric",
        names,
        format_func=lambda each: metric(each).title,
        label_visibility="collapsed",
        width=240,
        **bound("metric_picker", name, lambda chosen: st.query_params.update(metric=chosen)),
    )


def _certainty(card: Scorecard, run_id: str | None) -> None:
    show_chart(pairwise_wins(card))
    _tables(card, sections.bounds, sections.repeats, sections.passes, sections.survival, sections.errata)
    _tables(card, sections.comparisons, sections.control_comparisons)
    untried = {
        "controls, which show the floor and the ceiling": all(s.role != "control" for s in card.systems),
        "repeats, which show how far a score moves by chance": card.disclosure.repeats < 2,
        "errata, which give the scores without known faulty golds": not card.disclosure.errata,
    }
    if run_id and card.run.kind != "answers" and (lacking := [text for text, no in untried.items() if no]):
        plain.caption(f"This run has no {'; no '.join(lacking)}.")
        link("Launch", "Clone it and add them", clone=run_id)
    if run_id and card.judged and not card.passes:
        link("Judge", "See whether a second judge agrees", run=run_id)


def _trade_offs(card: Scorecard, report: Report) -> None:
    show_charts_in_pairs([*trade_offs(card), derived(recall_against_k, report)])
    for chart in latencies(card):
        show_chart(chart)
    _tables(card, sections.speed, sections.usage)


def _figures(card: Scorecard) -> None:
    _tables(card, sections.leaderboard, sections.categories, sections.metrics)


def _disclosure(card: Scorecard) -> None:
    _tables(card, disclosure.settings, disclosure.systems)
    if card.disclosure.prompts:
        plain.section("Prompts", disclosure.PROMPT_NOTE)
        plain.show("prompts", prompts=card.disclosure.prompts)


def _tables(card: Scorecard, *makers: Callable[[Scorecard], sections.Table]) -> None:
    colours = system_colours(card.systems)
    for make in makers:
        show_table(make(card), colours)
