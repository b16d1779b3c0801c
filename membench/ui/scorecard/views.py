"""Shows a report in full: its verdict first, then tabs with the evidence."""

import re
from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.render import disclosure, sections
from membench.reports.render.brief import Brief, brief_of
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.charts.context_curve import found_against_context
from membench.reports.render.charts.grids import category_heat_map, pairwise_wins
from membench.reports.render.charts.latency import latencies
from membench.reports.render.charts.recall import recall_against_k
from membench.reports.render.charts.trade_offs import trade_offs
from membench.reports.scorecard import Report
from membench.scoring.metrics import metric
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.field_names import in_page_words
from membench.ui.judge.pass_tables import judges_table, scores_table
from membench.ui.loading import derived
from membench.ui.navigation import link
from membench.ui.scorecard.audits import show_audits
from membench.ui.scorecard.bill import saved_assumptions, show_bill
from membench.ui.scorecard.checks import show_checks
from membench.ui.scorecard.downloads import EXPORT_IS_OPEN
from membench.ui.scorecard.failures import show_cause_chart, show_causes
from membench.ui.scorecard.pieces import (
    follow_alias,
    show_chart,
    show_charts_in_pairs,
    show_fold,
    show_table,
    show_tabs,
)
from membench.ui.scorecard.standings import show_standings
from membench.ui.scorecard.sweep import other_settings, show_own_sweep
from membench.ui.scorecard.verdict import show_verdict

_HALF_WIDTH = 590  # Pixels, on a small laptop. A wider heat map takes a row of its own.
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
# The titles of the Evidence tab's folds, with the URL parameter that opens each.
_FOLDS = {
    "Is the lead real?": "lead",
    "Audit": "audits",
    "All figures": "figures",
    "Disclosure": "disclosure",
    "Verify and repeat": "verify",
}
_TAB_ALIASES = {title: {"tab": "Evidence", key: "true"} for title, key in _FOLDS.items()} | {
    "Best setting": {"tab": "Trade-offs"},
    "Export": {"tab": "Overview", EXPORT_IS_OPEN: "1"},
}


def show_report(report: Report, *, run_id: str | None = None) -> None:
    """Draw the verdict and the tabs. With the `run_id` of a stored run, they link to its other pages."""
    follow_alias(_TAB_ALIASES)
    card, assumptions = for_display(report.card), saved_assumptions()
    brief = brief_of(card, assumptions, stored=report.stored)
    show_verdict(report, card, brief, assumptions, run_id)
    views = {
        "Overview": lambda: _overview(card, brief, run_id),
        "Monthly bill": lambda: show_bill(card, assumptions),
        "Why it failed": lambda: show_causes(card, run_id),
        "Trade-offs": lambda: _trade_offs(card, report, run_id),
        "Evidence": lambda: _evidence(card, report, run_id),
    }
    show_tabs(views)


def _evidence(card: Scorecard, report: Report, run_id: str | None) -> None:
    views = {
        "lead": lambda: _certainty(card, run_id),
        "audits": lambda: show_audits(card, run_id),
        "figures": lambda: _figures(card),
        "disclosure": lambda: _disclosure(card),
    } | ({"verify": lambda: show_checks(report)} if run_id else {})
    for title, key in _FOLDS.items():
        if key in views:
            show_fold(title, key, views[key])


def _overview(card: Scorecard, brief: Brief, run_id: str | None) -> None:
    names = list(dict.fromkeys([card.headline.metric, *(name for s in card.systems for name in s.metrics)]))
    name = chosen if (chosen := st.query_params.get("metric", "")) in names else names[0]
    show_standings(card, brief, name, lambda: _metric_picker(names, name))
    plain.show("brief_notes", brief=brief)
    _tables(card, sections.stopping)
    heat_map = category_heat_map(card, name)
    narrow = heat_map.least_width <= _HALF_WIDTH
    pair = st.container(key="overview-charts")
    left, right = pair.columns(2) if narrow else (pair.container(), pair.container())
    with left:
        show_chart(heat_map)
    with right:
        show_cause_chart(card, run_id)
    _tables(card, sections.segments)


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
    _tables(card, sections.comparisons, sections.control_comparisons)
    _tables(card, sections.bounds, sections.repeats, sections.errata)
    if card.passes:
        _tables(card, judges_table, scores_table, sections.survival)
    untried = {
        "references, which show the floor and the ceiling": all(s.role != "control" for s in card.systems),
        "repeats, which show how far a score moves by chance": card.disclosure.repeats < 2,
        "errata, which list the gold answers that are known to be wrong": not card.disclosure.errata,
    }
    can_clone = card.run.kind != "answers" and not card.run.imported
    if run_id and can_clone and (lacking := [text for text, no in untried.items() if no]):
        plain.caption(f"This run has no {'; no '.join(lacking)}.")
        link("Launch", "Clone it and add them", clone=run_id)
    if run_id and card.judged and not card.passes:
        link("Judge", "See whether a second judge agrees", run=run_id)


def _trade_offs(card: Scorecard, report: Report, run_id: str | None) -> None:
    if run_id and other_settings(report):
        plain.section("Best setting", "The same memories were searched at several settings.")
        show_own_sweep(report)
    show_charts_in_pairs([found_against_context(card), *trade_offs(card), derived(recall_against_k, report)])
    show_fold("Speed, size and model calls", "speed", lambda: _speed(card))


def _speed(card: Scorecard) -> None:
    for chart in latencies(card):
        show_chart(chart)
    _tables(card, sections.speed, sections.usage)


def _figures(card: Scorecard) -> None:
    _tables(card, sections.leaderboard, sections.categories, sections.metrics, sections.context_curve)


def _disclosure(card: Scorecard) -> None:
    table = disclosure.settings(card)
    rows = [[name, in_page_words(text) if name.endswith(" note") else text] for name, text in table.rows]
    show_table(replace(table, rows=rows))
    _tables(card, disclosure.systems)
    if card.disclosure.prompts:
        plain.section("Prompts", f"{disclosure.PROMPT_NOTE} Shaded words are filled in for each question.")
        plain.show("prompts", prompts=card.disclosure.prompts, pieces=_PLACEHOLDER.split)


def _tables(card: Scorecard, *makers: Callable[[Scorecard], sections.Table]) -> None:
    colours = system_colours(card.systems)
    for make in makers:
        show_table(make(card), colours)
