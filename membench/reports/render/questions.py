"""Writes a report's questions for reading, each with its flag, its note and every system's result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from membench.reports.analysis.causes import cause
from membench.reports.render import disclosure, sections
from membench.reports.render.markdown import escape, table_blocks
from membench.reports.render.outcomes import outcome_word, shown_results
from membench.reports.render.sections import Table
from membench.reports.scorecard import Report
from membench.reports.wording import category_name

_COLUMNS = ("System", "Outcome", "Cause", "Answer")
_templates = Environment(
    loader=PackageLoader("membench.reports.render", "html"), autoescape=True, undefined=StrictUndefined
)


@dataclass
class _Asked:
    """One question in one repeat."""

    title: str
    facts: dict[str, str]
    results: list[list[str]] = field(default_factory=list)


def as_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report.shareable())) + "\n"


def as_html(report: Report) -> str:
    report = report.shareable()
    card = report.card
    return _templates.get_template("questions.html").render(
        title=sections.title(card),
        stamp=sections.stamp(card),
        questions=_questions(report),
        columns=_COLUMNS,
        disclosure=[disclosure.settings(card), disclosure.systems(card)],
    )


def _blocks(report: Report) -> Iterator[str]:
    card = report.card
    yield f"# membench questions {escape(sections.title(card))}"
    yield escape(sections.stamp(card))
    for asked in _questions(report):
        heading, results = table_blocks(Table(asked.title, _COLUMNS, asked.results))
        yield heading
        yield "\n".join(f"- **{name}:** {escape(text)}" for name, text in asked.facts.items())
        yield results
    for table in (disclosure.settings(card), disclosure.systems(card)):
        yield from table_blocks(table)


def _questions(report: Report) -> list[_Asked]:
    recorded = report.rows.recorded
    repeated, judged = recorded["repeat"].any(), report.card.judged
    position = {question.id: at for at, question in enumerate(recorded.questions)}
    found: dict[tuple[int, int], _Asked] = {}
    for row in shown_results(report, np.arange(len(recorded))):
        key = position[row["id"]], row["repeat"]
        if key not in found:
            found[key] = _Asked(
                row["id"] + (f", repeat {row['repeat'] + 1}" if repeated else ""), _facts(row)
            )
        outcome = outcome_word(row["outcome"], judged=judged) + " (overridden)" * bool(row.get("override"))
        why = cause(row["cause"]).title if row.get("cause") else ""
        found[key].results.append([row["system"], outcome, why, row.get("answer") or row.get("error") or ""])
    return [found[key] for key in sorted(found)]


def _facts(row: dict[str, Any]) -> dict[str, str]:
    facts = {
        "Question": row.get("question"),
        "Gold answer": row.get("gold"),
        "Known fault in the gold": row.get("erratum"),
        "Category": category_name(row["category"]),
        "Flagged": row.get("flagged") and "yes",
        "Note": row.get("note"),
    }
    return {name: text for name, text in facts.items() if text}
