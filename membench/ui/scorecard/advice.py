"""Rewords a verdict or a warning for the dashboard, which has controls where the terminal has commands."""

import re

from membench.reports.model import Scorecard
from membench.reports.render.sections import in_pieces

_PLACES = {
    "membench report-card --run": "the button Check the judge",
    "membench run --extend": "the button Extend this run",
    "membench report-card": "Report card on the Judge page",
    "membench rejudge": "Verdicts on the Judge page",
    "membench review": "Your labels on the Judge page",
    "membench score": "Outside answers on the Judge page",
    "membench resume": "Resume on the Runs page",
    "membench cleanup": "the clean-up on the Setup page",
    "membench questions": "the Questions page",
    "membench bill": "the scorecard's Monthly bill",
    "membench audit": "the Audit page",
    "membench gate": "the Leaderboard page",
    "membench sweep": "the scorecard's Trade-offs",
}
_COMMAND = re.compile(r"membench [\w-]+(?: --(?:run|extend)\b)?")
_TOLERANCE = "--tolerance "


def for_dashboard(card: Scorecard, message: str) -> list[tuple[str, bool]]:
    """Its pieces, each with whether it is code. A command that has no control stays a command."""
    pieces, before = [], ""
    for piece, code in in_pieces(card, message):
        named = _COMMAND.match(piece) if code else None
        if named and named[0] in _PLACES:
            pieces.append(("use " * before.endswith(": ") + _PLACES[named[0]], False))
        elif code and piece.startswith(_TOLERANCE):
            pieces.append((piece.replace(_TOLERANCE, "the tolerance to "), False))
        else:
            pieces.append((piece, code))
        before = piece
    return pieces


def in_words(card: Scorecard, message: str) -> str:
    """The same for a place that shows only plain text."""
    return "".join(piece for piece, _ in for_dashboard(card, message))
