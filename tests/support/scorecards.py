"""Scorecards for tests: of stored runs, as documents, and of simulated outcomes."""

import json
from pathlib import Path

import numpy as np

from membench.outcomes import columns
from membench.outcomes.columns import CORRECT, WRONG, PassColumns, QuestionInfo, Recorded
from membench.outcomes.rows import settle
from membench.reports.compare.verify import verify
from membench.reports.data.scorecard_file import parse_scorecard
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from membench.store.plan import SystemPlan
from tests.support.cli import membench_here
from tests.support.runs import CEILING, FLOOR, add_pass, store_run

LOCOMO_SIZES = (152, 81, 152, 199, 178, 123, 150, 191, 156, 158)  # Questions in each conversation.


def report_of(db, *arguments, **options):
    return Report.of_run(db, store_run(db, *arguments, **options))


def card_of(db, *arguments, **options):
    return report_of(db, *arguments, **options).scorecard()


def document_of(report):
    return json.loads(export_bytes(report, "json"))


def saved(document, name="scorecard.json"):
    Path(name).write_text(json.dumps(document), encoding="utf-8")
    return name


def differences_in(document):
    return verify(parse_scorecard(json.dumps(document).encode(), "scorecard.json")).differences


def eventful_run(db, **options):
    """Every outcome, two passes, repeats, errata, controls and an override."""
    from membench.store.changes import ResultKey
    from membench.store.reviews import set_override

    odd = {1: {"status": "error", "error": "It broke."}, 2: {"status": "pending"}}
    systems = {"alpha": 0.9, "beta": {"skill": 0.3, "granularity": "session"}, "floor": FLOOR, "top": CEILING}
    run = store_run(
        db,
        systems,
        result=lambda system, repeat, index: (
            {"verdict": "unjudged"} if index == 3 else odd.get(index) if system == "beta" else None
        ),
        **{"repeats": 2, "errata": {5}, "state": "paused"} | options,
    )
    verdicts = {"alpha": "correct", "top": "correct"}
    run = add_pass(
        db, run, lambda system, repeat, index: "unjudged" if index == 3 else verdicts.get(system, "wrong")
    )
    set_override(db, ResultKey(run.id, "alpha", 0, "q4"), "wrong")
    return run


def command(*arguments, **options):
    """All that a command printed."""
    return membench_here(*arguments, **options).output


class Simulation:
    """Judged runs whose systems are right or wrong as given, without a database."""

    def __init__(self, systems, sizes=LOCOMO_SIZES):
        self.cluster = np.repeat(np.arange(len(sizes)), sizes)
        self._systems = [SystemPlan(name=f"s{number}", adapter="bm25") for number in range(systems)]
        self._questions = [
            QuestionInfo(f"q{n}", f"c{c}", "any", False, False, {}) for n, c in enumerate(self.cluster)
        ]
        size = systems * len(self.cluster)
        facts = dict.fromkeys((*columns.NUMBERS, *columns.FLAGS, *columns.WORDS)) | {"status": "done"}
        self._columns = columns.as_columns({name: [value] * size for name, value in facts.items()}) | {
            "system": np.repeat(np.arange(systems), len(self.cluster)),
            "question": np.tile(np.arange(len(self.cluster)), systems),
            "repeat": np.zeros(size, dtype=int),
        }

    def rows(self, right, failed=False, leaked=False):
        """Each argument has a row of booleans for each system. `failed` marks a system's own errors."""
        failed, leaked = (np.broadcast_to(each, np.shape(right)).ravel() for each in (failed, leaked))
        verdicts = np.where(failed, columns.ABSENT, np.where(np.ravel(right), CORRECT, WRONG))
        status = np.where(failed, columns.STATUSES.index("error"), self._columns["status"])
        facts = self._columns | {"status": status, "leaks": (leaked & ~failed).astype(int)}
        judged = {1: PassColumns(verdicts, np.zeros(len(verdicts), dtype=bool), {})}
        recorded = Recorded(self._systems, self._questions, facts, {}, judged, False, True, "accuracy", None)
        return settle(recorded)
