"""Writes a scorecard as Markdown for a README. Text from the run is escaped, so it shows literally."""

import re
from collections.abc import Iterator, Sequence

from membench.reports.costs import run_cost
from membench.reports.decision.assumptions import Assumptions
from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.render import disclosure, sections
from membench.reports.render.bill import bill_tables
from membench.reports.render.brief import brief_of
from membench.reports.render.sections import Table

# Markup anywhere, what would become a link, and what starts a block.
_SPECIAL = re.compile(
    r"[\\`*\[\]<>|$~&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )"
)
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", _UNPRINTABLE.sub(" ", text).strip())


def render(card: Scorecard, assumptions: Assumptions | None = None, *, stored: bool = True) -> str:
    return "\n\n".join(_blocks(for_display(card), assumptions or Assumptions(), stored)) + "\n"


def _blocks(card: Scorecard, assumptions: Assumptions, stored: bool) -> Iterator[str]:
    brief = brief_of(card, assumptions, stored=stored)
    yield f"# membench scorecard {escape(sections.title(card))}"
    yield from (f"**{escape(each.sentence)}**" for each in brief.reproductions)
    yield f"**{escape(brief.headline)}** {escape(brief.why)}"
    yield f"**Next:** {_message(card, brief.step.text)}"
    yield escape(f"{sections.stamp(card)} {run_cost(card)}")
    yield from table_blocks(brief.table)
    for heading, texts in brief.parts.items():
        yield f"## {heading}"
        yield _bullets(texts)
    if brief.warnings:
        yield "## Warnings"
        yield "\n".join(f"- {_message(card, warning)}" for warning in brief.warnings)
    for table in (
        *sections.results(card),
        *bill_tables(card, assumptions),
        disclosure.settings(card),
        disclosure.systems(card),
    ):
        yield from table_blocks(table)
    if card.disclosure.prompts:
        yield "## Prompts"
        yield disclosure.PROMPT_NOTE
    for name, prompt in card.disclosure.prompts.items():
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", prompt.text)), default=0))
        yield f"{escape(name)}, SHA-256 {escape(prompt.sha256)}"
        yield f"{fence}text\n{prompt.text.rstrip()}\n{fence}"


def table_blocks(table: Table, level: int = 2) -> Iterator[str]:
    header, *body = ([escape(cell) for cell in row] for row in (table.columns, *table.rows))
    yield f"{'#' * level} {escape(table.title)}"
    yield "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
    if table.notes:
        yield _bullets(table.notes)


def _message(card: Scorecard, text: str) -> str:
    pieces = sections.in_pieces(card, _UNPRINTABLE.sub(" ", text).strip())
    return "".join(f"`{piece}`" if code else _SPECIAL.sub(r"\\\g<0>", piece) for piece, code in pieces)


def _bullets(texts: Sequence[str]) -> str:
    return "\n".join(f"- {escape(text)}" for text in texts)
