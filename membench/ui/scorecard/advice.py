"""Rewords a verdict or a warning for the dashboard, which has controls where the terminal has flags."""

import re

from membench.reports.model import Scorecard
from membench.reports.render.sections import in_pieces

_PLACES = {
    "membench report-card": "the Judge page's Report card",
    "membench rejudge": "the Judge page's Passes",
    "membench review": "the Judge page's Blind review",
    "membench score": "the Judge page's Outside answers",
    "membench resume": "Resume on the Runs page",
    "membench cleanup": "the clean-up on the Setup page",
    "membench doctor": "Check on the Launch page",
    "--limit": "Limit on the Launch page",
    "--k": "k on the Launch page",
    "--repeats": "Repeats on the Launch page",
    "--budget": "the budget on the Launch page",
    "--context-tokens": "the context budget on the Launch page",
    "--answer-model": "a reader model on the Launch page",
    "--judge-model": "a judge model on the Launch page",
}
_COMMAND_OR_FLAG = re.compile(r"membench [\w-]+|--[\w-]+")


def for_dashboard(card: Scorecard, message: str) -> list[tuple[str, bool]]:
    """Its pieces, each with whether it is code. A command that has no control stays a command."""
    pieces = []
    for piece, code in in_pieces(card, message):
        named = _COMMAND_OR_FLAG.match(piece) if code else None
        pieces.append((_PLACES[named[0]], False) if named and named[0] in _PLACES else (piece, code))
    return pieces
