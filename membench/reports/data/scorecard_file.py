"""Reads a scorecard that came from elsewhere. It is data throughout: nothing in it is ever run."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from membench.benchmarks.reading.decoding import clean, unreadable
from membench.errors import InputError
from membench.files import MAX_SCORECARD_BYTES, check_size
from membench.outcomes.columns import NUMBERS
from membench.reports.model import FORMAT, QuestionResult, Scorecard
from membench.scoring.stopping import plan_waves
from membench.spec import repeated
from membench.store.plan import Race

_SURROGATE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_ROUNDING = 1e-9
_LARGEST_AMOUNT = 1e15


def load_scorecard(path: str | os.PathLike[str]) -> Scorecard:
    """Read a scorecard's JSON file, keeping any fields that a later version added. Raises `InputError`."""
    return parse_scorecard(read_document(Path(path)), str(path))


def read_document(path: Path) -> bytes:
    check_size(path, MAX_SCORECARD_BYTES, "a scorecard")
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def parse_scorecard(data: bytes, name: str) -> Scorecard:
    document = _json(data, name)
    if not isinstance(document, dict) or not {"format", "run"} <= document.keys():
        raise InputError(f"{name} is not a membench scorecard. Make one with `membench export RUN`.")
    if type(document["format"]) is int and document["format"] > FORMAT:
        raise InputError(f"{name} is in scorecard format {document['format']}. Upgrade membench to read it.")
    if "questions" not in document:
        raise InputError(f"{name} has a disclosure but no question rows. Give the JSON export instead.")
    try:
        return Scorecard.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        raise InputError(f"{name} is not a valid scorecard. {where.lstrip('.')}: {first['msg']}.") from None


def _json(data: bytes, name: str) -> Any:
    try:
        document = json.loads(data)
        return clean(document) if _SURROGATE.search(data) else document
    except MemoryError:
        raise InputError(f"{name} is too large for the memory that is free.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a scorecard, since it is not JSON: {error}.") from None


def row_label(row: QuestionResult) -> str:
    return f"questions[{row.id}, {row.system}{f', repeat {row.repeat}' if row.repeat else ''}]"


def flaws(card: Scorecard) -> Iterator[str]:
    """Yield what makes a scorecard's rows impossible to compute with. No run can produce any of it."""
    names = [system.name for system in card.systems]
    passes = [judging.pass_number for judging in card.disclosure.judges]
    yield from (f"systems: two are called {name}" for name in repeated(names))
    yield from (f"disclosure.judges: two are pass {number}" for number in repeated(map(str, passes)))
    if not card.questions:
        yield "questions: there are none"
    for headline in filter(None, (card.headline, card.without_errata)):
        for name in {*headline.ranking, *filter(None, [headline.winner])} - set(names):
            yield f"headline: there is no system {name}"
    seen: set[tuple[str, int, str]] = set()
    for row in card.questions:
        problems = list(_row_flaws(row, names, passes))
        if (row.system, row.repeat, row.id) in seen:
            problems.append("it occurs twice")
        seen.add((row.system, row.repeat, row.id))
        yield from (f"{row_label(row)}: {problem}" for problem in problems)
    if race := card.disclosure.race:  # `verify` checks which rows each system must have.
        yield from _race_flaws(card, race)
        return
    for (repeat, question), count in Counter(key[1:] for key in seen).items():
        # Systems from several runs may have been repeated unequally often.
        if count < len(names) and repeat == 0:
            lacking = next(name for name in names if (name, repeat, question) not in seen)
            yield f"questions[{question}, {lacking}]: the row is missing, though another system has one"


def _race_flaws(card: Scorecard, race: Race) -> Iterator[str]:
    cases = {case.id for case in race.order}
    if len(cases) < len(race.order) or not cases.issuperset(row.case for row in card.questions):
        yield "disclosure.race.order: it does not name each conversation once"
    if race.waves != plan_waves([case.questions for case in race.order]):
        yield "disclosure.race.waves: they are not those of the stopping rule"
    if race.done not in (0, *race.waves) or any(
        each.after not in race.waves or each.after > race.done for each in race.left.values()
    ):
        yield "disclosure.race: it has a decision that follows no complete wave"
    if not 1 <= card.disclosure.repeats <= len(card.questions):
        yield f"disclosure.repeats: the rows cannot hold {card.disclosure.repeats}"


def _row_flaws(row: QuestionResult, names: list[str], passes: list[int]) -> Iterator[str]:
    if row.system not in names:
        yield "there is no such system"
    numbers = [verdict.pass_number for verdict in row.verdicts]
    if len(set(numbers)) < len(numbers):
        yield "it has two verdicts in one pass"
    yield from (f"pass {number} is not disclosed" for number in numbers if number not in passes)
    for scores in (row.scores, *(verdict.scores for verdict in row.verdicts)):
        for name, value in scores.items():
            if not -_ROUNDING <= value <= 1 + _ROUNDING:
                yield f"its {name} of {value} is not from 0 to 1"
    for name in NUMBERS:
        if not 0 <= (getattr(row, name) or 0) < _LARGEST_AMOUNT:
            yield f"its {name} cannot be {getattr(row, name)}"
