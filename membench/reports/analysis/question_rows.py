"""Converts between a scorecard's `questions` and the arrays that figures are computed from."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from membench.outcomes import columns
from membench.outcomes.columns import ABSENT, OUTCOMES, Columns, PassColumns, QuestionInfo, Recorded
from membench.outcomes.rows import Rows
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.folders import FolderHider
from membench.reports.model import QuestionResult, Scorecard
from membench.scoring.statistics import Array
from membench.store.jobs import ACTIVE

# Given a system, a repeat and question ids: the TEXT_FIELDS of each.
Texts = Callable[[str, int, Sequence[str]], list[dict[str, Any]]]
TEXT_FIELDS = ("question", "gold", "erratum", "note", "answer", "error", "flagged", "evidence", "retrieved")
_REQUIRED = {name for name, field in QuestionResult.model_fields.items() if field.is_required()}
_BATCH = 100


def question_rows(
    card: Scorecard, rows: Rows, texts: Texts, wanted: Array | None = None
) -> Iterator[dict[str, Any]]:
    """Yield each row, or those numbered, as the JSON of a `QuestionResult`. Few are in memory at once."""
    recorded = rows.recorded
    index = np.arange(len(recorded)) if wanted is None else wanted
    causes = classify(rows)
    changes = (np.diff(recorded["system"][index]) != 0) | (np.diff(recorded["repeat"][index]) != 0)
    for block in np.split(index, np.flatnonzero(changes) + 1):
        for start in range(0, len(block), _BATCH):
            batch = block[start : start + _BATCH]
            yield from _batch(card, rows, texts, batch, causes[batch])


def _batch(
    card: Scorecard, rows: Rows, texts: Texts, batch: Array, causes: Array
) -> Iterator[dict[str, Any]]:
    recorded = rows.recorded
    system, repeat = recorded.systems[recorded["system"][batch[0]]].name, int(recorded["repeat"][batch[0]])
    questions = [recorded.questions[position] for position in recorded["question"][batch].tolist()]
    fields: dict[str, list[Any]] = {
        "outcome": columns.decode(rows.outcome[batch], OUTCOMES),
        "cause": columns.decode(causes, list(CAUSES)),
        "cannot_tell": rows.nothing_to_find[batch].tolist(),
        "scores": known_scores(rows.scores, batch),
        "verdicts": _verdicts(card, recorded, batch),
        **{name: columns.decode(recorded[name][batch], words) for name, words in columns.WORDS.items()},
        **{name: recorded[name][batch].tolist() for name in (*columns.FLAGS, *columns.COUNTS)},
    }
    numbers = known_scores({name: recorded[name] for name in columns.NUMBERS}, batch)
    hide_folders = FolderHider()
    found = texts(system, repeat, [question.id for question in questions])
    for at, question in enumerate(questions):
        row = {
            "id": question.id,
            "case": question.case,
            "system": system,
            "repeat": repeat,
            "category": question.category,
            "segments": question.segments,
            "unanswerable": bool(question.unanswerable),
            **{name: values[at] for name, values in fields.items()},
            **found[at],
        }
        row["error"] = hide_folders(row.get("error"))
        said = {name: value for name, value in row.items() if value or name in _REQUIRED}
        yield said | {
            name: int(value) if value.is_integer() else value for name, value in numbers[at].items()
        }


def known_scores(scores: Columns, batch: Array) -> list[dict[str, float]]:
    found: list[dict[str, float]] = [{} for _ in batch]
    for name, column in scores.items():
        values = column[batch]
        known = np.flatnonzero(~np.isnan(values))
        for at, value in zip(known.tolist(), values[known].tolist(), strict=True):
            found[at][name] = value
    return found


def _verdicts(card: Scorecard, recorded: Recorded, batch: Array) -> list[list[dict[str, Any]]]:
    judges = {judging.pass_number: judging.identity for judging in card.disclosure.judges}
    found: list[list[dict[str, Any]]] = [[] for _ in batch]
    for number, judged in recorded.passes.items():
        each = zip(
            found,
            judged.verdict[batch].tolist(),
            judged.split[batch],
            known_scores(judged.scores, batch),
            strict=True,
        )
        for verdicts, verdict, split, scores in each:
            if verdict != ABSENT:
                extras = ({"split": True} if split else {}) | ({"scores": scores} if scores else {})
                verdicts.append(
                    {"pass": number, "judge": judges[number], "verdict": OUTCOMES[verdict], **extras}
                )
    return found


def recorded_in(card: Scorecard) -> Recorded:
    """Turn a scorecard's question rows into arrays. Their stated outcomes and causes are not read."""
    results = card.questions
    questions = {
        row.id: QuestionInfo(
            row.id, row.case, row.category, row.erratum is not None, row.unanswerable, row.segments
        )
        for row in reversed(results)
    }
    ids = list(dict.fromkeys(row.id for row in results))
    facts = (*columns.NUMBERS, *columns.FLAGS, *columns.COUNTS, *columns.WORDS)
    passes = {
        judging.pass_number: _pass_in(results, judging.pass_number) for judging in card.disclosure.judges
    }
    from_judges = {name for judged in passes.values() for name in judged.scores}
    scores = columns.score_columns([row.scores for row in results])
    return Recorded(
        systems=card.systems,
        questions=[questions[question_id] for question_id in ids],
        columns=columns.as_columns({name: [getattr(row, name) for row in results] for name in facts})
        | {
            "system": columns.encode((row.system for row in results), [s.name for s in card.systems]),
            "question": columns.encode((row.id for row in results), ids),
            "repeat": np.array([row.repeat for row in results], dtype=int),
        },
        scores={name: column for name, column in scores.items() if name not in from_judges},
        passes=passes,
        active=card.run.state in ACTIVE,
        retrieves=card.run.kind != "answers",
        judged_headline=card.disclosure.judged_headline,
        keyless_headline=card.disclosure.keyless_headline,
        looks=card.disclosure.looks,
        race=card.disclosure.race,
        first_pass_imported=any(each.source != "judge" for each in card.disclosure.judges[:1]),
    )


def _pass_in(results: Sequence[QuestionResult], number: int) -> PassColumns:
    found = {at: v for at, row in enumerate(results) for v in row.verdicts if v.pass_number == number}
    return columns.place_verdicts(
        len(results),
        np.array(list(found), dtype=int),
        [(verdict.verdict, verdict.split) for verdict in found.values()],
        columns.score_columns([verdict.scores for verdict in found.values()]),
    )


def texts_in(card: Scorecard) -> Texts:
    by_key = {(row.system, row.repeat, row.id): row for row in card.questions}

    def texts(system: str, repeat: int, ids: Sequence[str]) -> list[dict[str, Any]]:
        found = (by_key[system, repeat, question_id] for question_id in ids)
        return [{name: getattr(row, name) for name in TEXT_FIELDS} | _later_fields(row) for row in found]

    return texts


def _later_fields(row: QuestionResult) -> dict[str, Any]:
    """Return the fields that a later version added to a row, to be handed on untouched."""
    added = dict(row.model_extra or {})
    if any(verdict.model_extra for verdict in row.verdicts):
        added["verdicts"] = [verdict.model_dump(mode="json", exclude_unset=True) for verdict in row.verdicts]
    return added
