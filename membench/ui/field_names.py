"""Rewords a message that was written for the terminal, so that it names the fields and buttons of pages."""

import re

from membench.benchmarks.registry import benchmark_names, get_benchmark
from membench.reports.model import Scorecard
from membench.reports.render.sections import in_pieces
from membench.reports.wording import code_spans
from membench.ui.uploads import named

Pieces = list[tuple[str, bool]]  # Each piece of a message, with whether it is shown as code.

_FIELDS = {
    "--acknowledge": "“Acknowledge as sensitive”",
    "--answer-model": "“Reader model”",
    "--budget": "“Budget in dollars”",
    "--budget none": "“Remove the cap”",
    "--context-tokens": "“Context size”",
    "--data": "the path field",
    "--errata": "“Errata”",
    "--fill-context": "“Fill the context all the same”",
    "--group-by": "“Group by”",
    "--judge-model": "“Judge model”",
    "--k": "“k”",
    "--keep": "“Keep the memories afterwards”",
    "--limit": "“Limit”",
    "--margin": "“Tie margin in points”",
    "--max-cases": "“Most conversations”",
    "--resample": "“Draw a new sample for each repeat”",
    "--sweep-context-tokens": "“Further context sizes”",
    "--sweep-k": "“Further values of k”",
    "--until-settled": "“Stop once the verdict is sure”",
    "--variant": "“Variant”",
    "--workers": "“Workers”",
    "give --model M without --plant, or choose that on the page": "choose that under Questions",
}
_COMMANDS = {
    "membench audit": "the Audit page",
    "membench audits": "the Audit page",
    "membench bill": "the scorecard's Monthly bill",
    "membench cleanup": "Clean up on the Setup page",
    "membench gate": "the Leaderboard page",
    "membench questions": "the Questions page",
    "membench rejudge": "Verdicts on the Judge page",
    "membench report-card": "Report card on the Judge page",
    "membench report-card --run": "the scorecard's button Check the judge",
    "membench resume": "Resume on the Runs page",
    "membench review": "Your labels on the Judge page",
    "membench run --extend": "the scorecard's button Extend this run",
    "membench runs": "the Runs page",
    "membench score": "Outside answers on the Judge page",
    "membench sweep": "the scorecard's Trade-offs",
    "membench template": "“Templates”",
}
_COMMAND = re.compile(r"membench [\w-]+(?: --(?:run|extend)\b)?")
_FLAG = re.compile(
    rf"(?<![\w`-])(?:{'|'.join(map(re.escape, sorted(_FIELDS, key=len, reverse=True)))})(?![\w-])"
)
_PRICE = re.compile(r" \(`?--price [^)]*\)")
_COLUMN = re.compile(r"--column (\w+)=(\S*?)(?=[,.]?(?: |$))")
_ROLE = re.compile(r"--role (.+?)=assistant")
_BENCHMARK = re.compile(rf"data for ({'|'.join(benchmark_names())}): try --benchmark [^.]*")
_TOLERANCE = "--tolerance "


def in_page_words(message: str) -> str:
    """Reword an error or a notice as plain text. A command that the dashboard lacks is put in quotes."""
    pieces = _reworded(code_spans(_PRICE.sub("", named(message))))
    return "".join(f"“{piece}”" if is_code else piece for piece, is_code in pieces)


def for_dashboard(card: Scorecard, message: str) -> Pieces:
    """Reword a scorecard's verdict or warning. Backticks in the names of its systems and models stay text."""
    return _reworded(in_pieces(card, _PRICE.sub("", message)))


def _reworded(pieces: Pieces) -> Pieces:
    reworded, before = [], ""
    for piece, is_code in pieces:
        reworded.append(_code_reworded(piece, before) if is_code else (_flags_reworded(piece), False))
        before = piece
    return reworded


def _code_reworded(code: str, before: str) -> tuple[str, bool]:
    """Name the place that does a command's job, so that it fits the text `before` it."""
    if (command := _COMMAND.match(code)) and (place := _COMMANDS.get(command[0])):
        if before.endswith(". "):
            return place[0].upper() + place[1:], False
        return f"use {place}" if before.endswith(": ") else place, False
    if code.startswith(_TOLERANCE):
        return code.replace(_TOLERANCE, "the tolerance to "), False
    if code.startswith("--") and (field := _flags_reworded(code)) != code:
        return field, False
    return code, True


def _flags_reworded(text: str) -> str:
    text = _BENCHMARK.sub(lambda found: f"“{get_benchmark(found[1]).title}”, so choose that under Data", text)
    text = _COLUMN.sub(_column_box, text)
    text = _ROLE.sub(lambda found: _box("The assistant is called", found[1]), text)
    return _FLAG.sub(lambda found: _FIELDS[found[0]], text)


def _column_box(found: re.Match[str]) -> str:
    return _box(f"{found[1].capitalize()} column", found[2] or "(the logs have none)")


def _box(label: str, value: str) -> str:
    return f"“{label}”" if value in ("NAME", "VALUE") else f"“{label}” set to {value}"
