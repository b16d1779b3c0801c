"""Writes a report as JSON, Markdown, HTML, CSV or hypotheses: to a file, or as bytes for a download."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from membench.errors import InputError
from membench.files import replacing
from membench.reports.decision.assumptions import Assumptions
from membench.reports.folders import FolderHider
from membench.reports.model import Scorecard
from membench.reports.render import markdown
from membench.reports.scorecard import Report

# By format: the file's suffix and media type.
FORMATS = {
    "json": (".json", "application/json"),
    "md": (".md", "text/markdown"),
    "html": (".html", "text/html"),
    "csv": (".csv", "text/csv"),
    "hypotheses": (".jsonl", "application/jsonl"),
}
WITH_SIDE_FILE = ("csv", "hypotheses")  # They have no room for the disclosure.

_CSV_FIELDS = (
    *("id", "case", "system", "repeat", "category", "outcome", "cause", "question", "gold", "answer"),
    *("override", "erratum", "flagged", "note", "error"),
    *("context_tokens", "search_s", "answer_s", "cost_usd", "cannot_tell"),
)
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def export(
    report: Report,
    kind: str,
    path: Path,
    *,
    system: str | None = None,
    repeat: int | None = None,
    assumptions: Assumptions | None = None,
) -> list[Path]:
    """Write a report in one format, and return the files. `system` and `repeat` choose the hypotheses."""
    write_text(path, _pieces(report, kind, system, repeat, assumptions))
    if kind not in WITH_SIDE_FILE or not path.is_file():
        return [path]
    side = path.with_name(side_file_name(path.name))
    write_text(side, [side_file_bytes(report.card).decode()])
    return [path, side]


def export_bytes(
    report: Report,
    kind: str,
    *,
    system: str | None = None,
    repeat: int | None = None,
    assumptions: Assumptions | None = None,
) -> bytes:
    return b"".join(map(_encoded, _pieces(report, kind, system, repeat, assumptions)))


def side_file_name(name: str) -> str:
    return f"{name}.disclosure.json"


def side_file_bytes(card: Scorecard) -> bytes:
    return _encoded(_disclosure(FolderHider()(card)))


def _pieces(
    report: Report, kind: str, system: str | None, repeat: int | None, assumptions: Assumptions | None
) -> Iterable[str]:
    if kind == "hypotheses":
        return _hypotheses(report, system, repeat)
    if system is not None or repeat is not None:
        raise InputError("--system and --repeat choose among hypotheses; other formats hold every system.")
    report = report.shareable()
    if kind == "json":
        return _json(report.card, report.results())
    if kind == "md":
        return [markdown.render(report.card, assumptions, stored=report.stored)]
    if kind == "csv":
        return _csv(report)
    if kind == "html":
        from membench.reports.render import html as printable

        return [printable.render(report, assumptions)]
    raise InputError(f"There is no format {kind!r}. Choose from: {', '.join(FORMATS)}.")


def _disclosure(card: Scorecard) -> str:
    return (
        json.dumps(card.model_dump(mode="json", exclude={"questions"}), indent=2, ensure_ascii=False) + "\n"
    )


def _json(card: Scorecard, questions: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yield the scorecard's JSON: indented for reading, but with one line for each question row."""
    yield _disclosure(card).removesuffix("\n}\n") + ',\n  "questions": ['
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for number, row in enumerate(questions):
        yield f"{',' if number else ''}\n    {encode(row)}"
    yield "\n  ]\n}\n"


def _csv(report: Report) -> Iterator[str]:
    card, scores = report.card, list(report.rows.scores)
    judging = card.judging
    stamp = {
        "run": card.run.id,
        "coverage": card.coverage,
        "outcome_basis": card.disclosure.outcome_basis,
        "judge": judging.identity if judging else None,
    }
    body = (
        [
            *(row.get(name) for name in _CSV_FIELDS),
            *(row["scores"].get(name) for name in scores),
            json.dumps(row["retrieved"], ensure_ascii=False),
            *stamp.values(),
        ]
        for row in report.results()
    )
    yield "\ufeff"  # Without it, Excel misreads UTF-8.
    header: list[Any] = [*_CSV_FIELDS, *scores, "retrieved", *stamp]
    for cells in chain([header], body):
        line = io.StringIO()
        # Quoted, so that a spreadsheet that splits on semicolons or tabs finds no formula inside a text.
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, cells))
        yield line.getvalue()


def _inert(cell: Any) -> Any:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _hypotheses(report: Report, system: str | None, repeat: int | None) -> Iterator[str]:
    card, recorded = report.card, report.rows.recorded
    names = [each.name for each in card.systems]
    if system is None:
        candidates = [each.name for each in card.contenders] or names
        if len(candidates) > 1:
            raise InputError(
                f"Hypotheses are one system's answers. Choose with --system: {', '.join(names)}."
            )
        system = candidates[0]
    if system not in names:
        raise InputError(f"The run has no system {system!r}. Choose from: {', '.join(names)}.")
    own = report.rows.of_system[names.index(system)]
    repeats = np.unique(recorded["repeat"][own]).tolist()
    if repeat is not None and repeat not in repeats:
        raise InputError(f"The run has no repeat {repeat}. Choose from: {', '.join(map(str, repeats))}.")
    own = own[recorded["repeat"][own] == (min(repeats, default=0) if repeat is None else repeat)]
    answered = own[recorded.done[own] & ~np.isnan(recorded["answer_words"][own])]
    if not len(answered):
        raise InputError(f"{system} has no answers to export. Run with --answer-model to get some.")
    rows = report.results(answered)
    return (json.dumps({"question_id": row["id"], "hypothesis": row["answer"]}) + "\n" for row in rows)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # Half a surrogate pair becomes a JSON escape.


def write_text(path: Path, pieces: Iterable[str]) -> None:
    """Write a file, replacing an earlier one only once it is whole. A pipe or device is written in place."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as stream:
                stream.writelines(map(_encoded, pieces))
            return
        with replacing(path, mode=0o666) as stream:
            stream.writelines(map(_encoded, pieces))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
