"""Writes a scorecard as one HTML file that opens offline and prints, with Plotly's script inside it."""

import base64
import hashlib
from importlib.resources import files
from itertools import accumulate

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from membench.reports.costs import run_cost
from membench.reports.decision.assumptions import Assumptions
from membench.reports.names import for_display, shortened
from membench.reports.render import disclosure, sections
from membench.reports.render.bill import bill_tables
from membench.reports.render.brief import brief_of
from membench.reports.render.charts.cells import score_parts
from membench.reports.render.charts.chart import CONFIG, Chart
from membench.reports.render.charts.context_curve import found_against_context
from membench.reports.render.charts.failures import failure_causes
from membench.reports.render.charts.funnels import funnels
from membench.reports.render.charts.grids import category_heat_map, pairwise_wins
from membench.reports.render.charts.latency import latencies
from membench.reports.render.charts.recall import recall_against_k
from membench.reports.render.charts.scores import ranked_scores
from membench.reports.render.charts.trade_offs import trade_offs
from membench.reports.render.html.failures import failures_of
from membench.reports.scorecard import Report

_SYSTEMS_ACROSS = 5  # The columns of figures that fit across a printed page.
_WARNINGS_ROOM = 600  # Characters on the first page.
_templates = Environment(
    loader=PackageLoader(__name__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(report: Report, assumptions: Assumptions | None = None) -> str:
    card, assumptions = for_display(report.card), assumptions or Assumptions()
    brief = brief_of(card, assumptions, stored=report.stored)
    scripts = [get_plotlyjs(), (files(__name__) / "draw.js").read_text(encoding="utf-8")]
    return _templates.get_template("report.html").render(
        card=card,
        title=sections.title(card),
        stamp=sections.stamp(card),
        brief=brief,
        bill=bill_tables(card, assumptions),
        first_warnings=sum(end <= _WARNINGS_ROOM for end in accumulate(map(len, brief.warnings[:3]))),
        shortened=shortened,
        overview=_drawn(
            ranked_scores(card),
            category_heat_map(card),
            funnels(card),
            failure_causes(card),
            pairwise_wins(card),
        ),
        trade_offs=_drawn(found_against_context(card), *trade_offs(card), recall_against_k(report)),
        latencies=_drawn(*latencies(card)),
        results=[part for table in sections.results(card) for part in table.split(_SYSTEMS_ACROSS)],
        cost=run_cost(card),
        in_pieces=sections.in_pieces,
        disclosure=[disclosure.settings(card), disclosure.systems(card)],
        prompt_note=disclosure.PROMPT_NOTE,
        failures=failures_of(report),
        config=CONFIG,
        score_parts=score_parts,
        scripts=scripts,
        allowed_scripts=" ".join(map(_script_hash, scripts)),
    )


def _drawn(*charts: Chart) -> list[Chart]:
    return [chart for chart in charts if chart.figure is not None]


def _script_hash(script: str) -> str:
    """Hash a script for the page's security policy, which lets only these run and nothing be fetched."""
    as_parsed = script.replace("\r\n", "\n").replace("\r", "\n")
    return f"'sha256-{base64.b64encode(hashlib.sha256(as_parsed.encode()).digest()).decode()}'"
