"""Estimates what is left to do in a stored run, without spending."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from membench.benchmarks.registry import get_benchmark
from membench.engine.planning.costs import Answers, CostEstimate, CostLine, judging_lines
from membench.engine.planning.estimate import estimate_prepared
from membench.engine.planning.judge_check import check_lines
from membench.engine.planning.plan import Prepared
from membench.engine.scheduling.tasks import Task
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.progress import stopped_pass
from membench.store.results import list_answers, stored_questions
from membench.store.tables import Run

_ASKED = "SELECT system, count(*) FROM result WHERE run_id = ? GROUP BY system"


def stored_answers(db: Database, runs: Sequence[Run], only: Container[ResultKey] | None = None) -> Answers:
    answers = defaultdict(list)
    for run in runs:
        questions = {question.id: question for question in stored_questions(db, run.id)}
        for system, repeat, question_id, answer in list_answers(db, run.id):
            if only is None or ResultKey(run.id, system, repeat, question_id) in only:
                answers[system].append((questions[question_id], answer))
    return answers


def estimate_remaining(
    db: Database,
    settings: Settings,
    runs: Sequence[Run],
    tasks: Sequence[Task],
    *,
    spec: RunSpec,
    judge: JudgeSpec | None,
    prepared: Prepared | None,
    spent_usd: float,
) -> CostEstimate:
    """Estimate the cost of a resume. `prepared` is None when only judging is left."""
    unjudged = {item.key for task in tasks for item in task.items if item.stage == "judge"}
    answers = stored_answers(db, runs, unjudged) if unjudged else {}
    lines = judging_lines(get_benchmark(spec.benchmark).rules, judge, answers, spec.gateway_config)
    unanswered = 0
    if prepared:
        whole = estimate_prepared(prepared, settings)
        questions = Counter(task.system for task in tasks for item in task.items if item.stage != "judge")
        ingestions = Counter(task.system for task in tasks if task.needs_memory and not task.kept)
        shares = {name: count / max(prepared.plan.ingestions, 1) for name, count in ingestions.items()}
        # The unasked questions of a finished race have no rows.
        if runs[0].plan.race and runs[0].state == "finished" and not stopped_pass(db, runs[0].id):
            asked = {row[0]: row[1] for row in db.rows(_ASKED, [runs[0].id])}
            for name in prepared.systems:
                unasked = whole.searches - asked.get(name, 0)
                questions[name] += unasked
                shares[name] = shares.get(name, 0) + unasked / whole.searches

        def share(line: CostLine) -> float:
            if line.phase == "ingest":
                return shares.get(line.system, 0)
            return questions[line.system] / whole.searches

        lines = [line.times(share(line)) for line in whole.lines if share(line)] + lines
        unanswered = questions.total()
    if tasks or prepared:
        lines += check_lines(spec, judge, stored_questions(db, runs[0].id), settings)
    work = f"Questions still open: {unanswered:,}. Answers that only need a verdict: {len(unjudged):,}."
    return CostEstimate.of_work(work, lines, spec.gateway_config, spent_usd)
