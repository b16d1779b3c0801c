"""A user's own probes for the judge's report card."""

import random
from collections.abc import Iterator
from pathlib import Path

from membench.benchmarks.fields import Record
from membench.benchmarks.files import read_records, sha256_of
from membench.engine.official import read_boolean
from membench.errors import InputError
from membench.records import Question
from membench.scoring.probes import Probe, generate_probes

# The LoCoMo audit's files of planted answers and of real ones have the same shape. Only the name differs.
_AUDIT_ROWS = "detailed_results"
_AUDIT_MARK = "wrong"


def load_probes(path: Path, limit: int, seed: int) -> tuple[list[Probe], str]:
    """Up to `limit` right and `limit` wrong probes, and a line on their source.

    A file of wrong answers alone would pass a judge that always says NO, and the reverse. So a side that
    the file lacks is generated from its golds.
    """
    rng = random.Random(seed)
    supplied = list(_read(path))
    if not supplied:
        raise InputError(f"{path} has no probes.")
    rng.shuffle(supplied)
    sides = {right: [probe for probe in supplied if probe.right == right][:limit] for right in (True, False)}
    drawn = sides[True] + sides[False]
    source = f"{len(drawn):,} of the {len(supplied):,} in {path.name} (SHA-256 {sha256_of(path)[:12]})"
    for right, probes in sides.items():
        if not probes:
            questions = list({(p.question.text, p.question.gold): p.question for p in drawn}.values())
            drawn += [probe for probe in generate_probes(questions, limit, seed) if probe.right == right]
            source += f", with product-generated {'right' if right else 'wrong'} answers, as it has none"
    return drawn, source


def _read(path: Path) -> Iterator[Probe]:
    for record in read_records(path, ("question", "gold", "prediction", "correct")):
        if not record.has(_AUDIT_ROWS):
            right = read_boolean(record.child("correct"))
            kind = record.text("kind", default="right" if right else "wrong")
            yield Probe(_question(record), record.text("prediction", "hypothesis"), kind, right)
            continue
        if _AUDIT_MARK not in path.name.lower() and not path.name.startswith("ap_eval_results"):
            raise InputError(
                f"{path} has the LoCoMo audit's shape, which does not say whether its answers are right. "
                f'If all of them are planted mistakes, put "{_AUDIT_MARK}" in the file\'s name.'
            )
        for _, group in record.child(_AUDIT_ROWS).entries():
            for row in group.elements():
                yield Probe(_question(row), row.text("generated_answer"), "wrong", False)


def _question(record: Record) -> Question:
    return Question(record.where, record.text("question"), "probe", record.text("gold", "golden_answer"))
