"""Reads a stored run's rows: the figures all at once, the texts a few at a time."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic_core import from_json

from membench.outcomes import columns
from membench.outcomes.columns import ABSENT, OUTCOMES, Columns, PassColumns, QuestionInfo, Recorded
from membench.scoring.statistics import Array
from membench.store.changes import unpack
from membench.store.database import Database
from membench.store.jobs import ACTIVE
from membench.store.plan import dropped_questions
from membench.store.tables import Run

_FACTS = (*columns.NUMBERS, *columns.FLAGS, *columns.COUNTS, "status", "granularity", "error_phase")
_SPACED = "trim(replace(answer, char(10), ' '))"
_WORD_COUNT = f"length({_SPACED}) - length(replace({_SPACED}, ' ', '')) + ({_SPACED} != '')"
_RESULTS = f"""
SELECT question_id, repeat, scores, {", ".join(_FACTS).replace("answer_words", _WORD_COUNT)}
FROM result WHERE run_id = ? AND system = ?
"""
_QUESTIONS = """
SELECT id, case_id, category, erratum IS NOT NULL, coalesce(json_extract(record, '$.unanswerable'), 0),
    coalesce(json_extract(record, '$.segments'), '{}')
FROM question WHERE run_id = ? ORDER BY position
"""
_PASSES = "SELECT number, source FROM judging_pass WHERE run_id = ? AND discarded IS NULL ORDER BY 1"
_VERDICTS = """
SELECT verdict, split, scores, question_id, repeat FROM verdict
WHERE run_id = ? AND pass_number = ? AND system = ?
"""
_OVERRIDES = "SELECT label, question_id, repeat FROM review WHERE run_id = ? AND system = ? AND overrides"
_TEXTS = """
SELECT q.id, b.data, json_extract(q.record, '$.evidence'), q.flagged,
       q.text, q.gold, q.erratum, q.note, r.answer, r.error
FROM question q
CROSS JOIN result r ON r.run_id = q.run_id AND r.system = ? AND r.repeat = ? AND r.question_id = q.id
LEFT JOIN blob b ON b.run_id = r.run_id AND b.key = r.hits_key
WHERE q.run_id = ? AND q.id IN ({})
"""


def read_recorded(db: Database, run: Run) -> Recorded:
    plan = run.plan
    questions = [
        QuestionInfo._make([*row, json.loads(segments)]) for *row, segments in db.rows(_QUESTIONS, [run.id])
    ]
    position = {question.id: index for index, question in enumerate(questions)}
    passes = dict(db.rows(_PASSES, [run.id]))
    parts = [_SystemRows(db, run.id, system.name, position) for system in plan.systems]
    sizes = [len(part.keys) for part in parts]
    facts = columns.stack([part.facts for part in parts], sizes)
    recorded = Recorded(
        systems=plan.systems,
        questions=questions,
        columns=facts | {"system": np.repeat(np.arange(len(parts)), sizes)},
        scores=columns.stack([part.scores for part in parts], sizes),
        passes={n: columns.stack_passes([part.verdicts(n) for part in parts]) for n in passes},
        active=run.state in ACTIVE,
        retrieves=run.kind != "answers",
        judged_headline=plan.headline,
        keyless_headline=plan.keyless_headline,
        race=plan.race,
        looks=plan.looks,
        first_pass_imported=passes.get(1, "judge") != "judge",
    )
    if dropped := [position[id_] for id_ in dropped_questions(plan.gold_edits)]:
        return recorded.take(np.flatnonzero(~np.isin(recorded["question"], dropped)))
    return recorded


class _SystemRows:
    """One system's results, by repeat and then in the questions' order."""

    def __init__(self, db: Database, run_id: str, system: str, position: dict[str, int]) -> None:
        self._db, self._run_id, self._system, self._position = db, run_id, system, position
        found = db.rows(_RESULTS, [run_id, system])
        keys = self._keys(row[:2] for row in found)
        order = np.argsort(keys)
        _, _, scores, *facts = zip(*found, strict=True) if found else [()] * (3 + len(_FACTS))
        self.keys = keys[order]
        self.scores = columns.take(_scores(scores), order)
        self.facts = columns.take(columns.as_columns(dict(zip(_FACTS, facts, strict=True))), order)
        self.facts["repeat"], self.facts["question"] = np.divmod(self.keys, max(len(position), 1))
        overrides = db.rows(_OVERRIDES, [run_id, system])
        self.facts["override"] = np.full(len(keys), ABSENT)
        self.facts["override"][self._rows(overrides)] = columns.encode((r[0] for r in overrides), OUTCOMES)

    def verdicts(self, number: int) -> PassColumns:
        found = self._db.rows(_VERDICTS, [self._run_id, number, self._system])
        at = self._rows(found)
        # A run in progress may have judged an answer since its result was read.
        current = self.facts["status"][at] == columns.STATUSES.index("done")
        found = [row for row, keep in zip(found, current.tolist(), strict=True) if keep]
        return columns.place_verdicts(len(self.keys), at[current], found, _scores([row[2] for row in found]))

    def _keys(self, pairs: Iterable[Sequence[Any]]) -> Array:
        position, size = self._position, len(self._position)
        return np.array([repeat * size + position[question] for question, repeat in pairs], dtype=np.int64)

    def _rows(self, found: Sequence[Sequence[Any]]) -> Array:
        return np.searchsorted(self.keys, self._keys(row[-2:] for row in found))


def _scores(texts: Sequence[str | None]) -> Columns:
    return columns.score_columns(from_json(f"[{','.join(text or '{}' for text in texts)}]"))


def read_texts(
    db: Database, run_id: str, system: str, repeat: int, ids: Sequence[str]
) -> list[dict[str, Any]]:
    """Read the text fields of question rows, which `Recorded` does not hold, in the order of `ids`."""
    found = db.rows(_TEXTS.format(",".join("?" * len(ids))), [system, repeat, run_id, *ids])
    texts = {
        question_id: {
            **dict(zip(("question", "gold", "erratum", "note", "answer", "error"), plain, strict=True)),
            "flagged": bool(flagged),
            "evidence": json.loads(evidence or "[]"),
            "retrieved": [hit["source_ids"] for hit in (unpack(hits) if hits else ()) if not hit.get("cut")],
        }
        for question_id, hits, evidence, flagged, *plain in found
    }
    return [texts[question_id] for question_id in ids]
