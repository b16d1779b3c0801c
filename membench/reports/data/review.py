"""Samples answers for blind review, and measures how far the labels agree with the judge."""

import hashlib
from dataclasses import dataclass

from membench.errors import InputError
from membench.scoring.proportions import cohens_kappa, wilson
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.results import as_question, get_question
from membench.store.reviews import list_reviews
from membench.store.tables import Result, Run


@dataclass(frozen=True)
class BlindItem:
    """An answer to label. Hide `key`, which names the system and is for `save_blind_label`."""

    key: ResultKey
    question: str
    gold: str
    answer: str


@dataclass(frozen=True)
class Agreement:
    """How far blind labels agree with one pass's verdicts, on the `n` answers that have both."""

    n: int
    agreement: float
    low: float
    high: float
    kappa: float | None  # None when every label and verdict is the same.
    false_acceptances: int  # The judge accepted what the user labelled wrong.
    false_rejections: int

    def __str__(self) -> str:
        kappa = "undefined, as every label is the same" if self.kappa is None else f"{self.kappa:.2f}"
        return (
            f"The judge agrees with {self.agreement:.1%} of {self.n} blind labels "
            f"(95% interval {self.low:.1%} to {self.high:.1%}); Cohen's kappa is {kappa}. "
            f"It passed {self.false_acceptances} labelled wrong, "
            f"and failed {self.false_rejections} labelled correct."
        )


def blind_sample(db: Database, run: Run, size: int = 30, seed: int = 0) -> list[BlindItem]:
    """Draw a seeded sample of answers, shuffled across systems, and return those without a label.

    The draw ignores verdicts, and a larger size extends it. Controls are left out where there are
    contenders, since their easy answers would flatter the judge.
    """
    answered = db.rows(
        "SELECT run_id, system, repeat, question_id FROM result "
        "WHERE run_id = ? AND status = 'done' AND answer IS NOT NULL",
        [run.id],
    )
    if not answered:
        raise InputError(f"Run {run.id} has no answers to review. Run with --answer-model to get some.")
    contenders = {system.name for system in run.plan.systems if system.role == "contender"}
    keys = [ResultKey(*row) for row in answered]
    keys = [key for key in keys if key.system in contenders] or keys
    keys.sort(key=lambda key: hashlib.sha256(repr((seed, *key[1:])).encode()).digest())
    labelled = {(review.system, review.repeat, review.question_id) for review in list_reviews(db, run.id)}
    return [_item(db, key) for key in keys[:size] if key[1:] not in labelled]


def review_agreement(db: Database, run: Run, pass_number: int | None) -> Agreement | None:
    """Measure how far blind labels agree with a pass. None until an answer has both label and verdict."""
    pairs = db.rows(
        "SELECT label, verdict FROM review JOIN verdict USING (run_id, system, repeat, question_id) "
        "WHERE run_id = ? AND pass_number = ? AND blind AND verdict != 'unjudged'",
        [run.id, pass_number],
    )
    if not pairs:
        return None
    accepted, rejected = pairs.count(("wrong", "correct")), pairs.count(("correct", "wrong"))
    n = len(pairs)
    agreed = n - accepted - rejected
    return Agreement(n, agreed / n, *wilson(agreed, n), cohens_kappa(pairs), accepted, rejected)


def _item(db: Database, key: ResultKey) -> BlindItem:
    row = get_question(db, key.run_id, key.question_id)
    with db.read() as session:
        result = session.get(Result, key)
    if row is None or result is None:
        raise InputError(f"Run {key.run_id} has been deleted.")
    # Such a question's gold may be a trap or an explanation, and would mislead.
    gold = "(There is none: the right answer is to decline.)" if as_question(row).unanswerable else row.gold
    return BlindItem(key, row.text, gold, result.answer or "")
