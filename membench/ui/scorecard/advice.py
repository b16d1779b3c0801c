"""Rewords a verdict or a warning for the dashboard, which has controls where the terminal has commands."""

import re

from membench.reports.model import Scorecard
from membench.reports.render.sections import in_pieces

_PLACES = {
    "membench report-card": "Report card on the Judge page",
    "membench rejudge": "Passes on the Judge page",
    "membench review": "Blind review on the Judge page",
    "membench score": "Outside answers on the Judge page",
    "membench resume": "Resume on the Runs page",
    "membench cleanup": "the clean-up on the Setup page",
    "membench sweep": "Best setting on the Scorecard page",
}
_COMMAND = re.compile(r"membench [\w-]+")


def for_dashboard(card: Scorecard, message: str) -> list[tuple[str, bool]]:
    """Its pieces, each with whether it is code. A command that has no control stays a command."""
    pieces = []
    for piece, code in in_pieces(card, message):
        named = _COMMAND.match(piece) if code else None
        pieces.append((_PLACES[named[0]], False) if named and named[0] in _PLACES else (piece, code))
    return pieces
