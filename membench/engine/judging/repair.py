"""Corrects or drops one gold of a finished run, and judges only that question again, for every system."""

from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from sqlmodel import Session, delete, select

from membench.benchmarks.protocol import OWN_DATA
from membench.benchmarks.registry import get_benchmark
from membench.engine.judging.passes import require_answers, require_usable_judge
from membench.engine.planning.costs import CostEstimate, judging_lines
from membench.engine.planning.plan import endpoint_of
from membench.engine.run.stored_spec import option_changes, require_option_secrets
from membench.errors import CallFailed, Halt, InputError
from membench.jobs.context import JobContext, Work
from membench.jobs.spending import check_option_models
from membench.jobs.supervisor import Launch
from membench.model_config import Spending
from membench.records import Question
from membench.redaction import REDACTED
from membench.scoring.judge import judge_answer, judge_prompts, longest_own_answer
from membench.scoring.own_answers import score_own_answer
from membench.scoring.prompts import LONGEST_PREDICTION
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store import jobs, runs
from membench.store.changes import pack, unpack
from membench.store.database import Database, open_database
from membench.store.plan import DROPPED, GoldEdit, dropped_questions
from membench.store.results import as_question, get_question, list_passes
from membench.store.tables import Blob, Job, Opinion, QuestionRow, Result, Review, Run, Verdict

NOT_IN_THE_DATA = (
    "The data file is unchanged. For later runs, make the same change in the draft's review on the Logs "
    "page, or in the question's line of the file."
)
_TITLE = "A gold of run {}"
_LONGEST_GOLD = 2000
_OF_THE_EVIDENCE = ("total", "found", "cut", "stored")


class _Stale(NamedTuple):
    """A verdict that was given against the old gold, with its judge and the answer that it is about."""

    verdict: Verdict
    judge: JudgeSpec
    answer: str


def start_repair(
    run_id: str,
    question_id: str,
    gold: str | None,
    settings: Settings,
    spending: Spending,
    *,
    dry_run: bool = False,
) -> Launch:
    """Start correcting a question's gold, or dropping the question if `gold` is None.

    The result is a sentence that says what was done, or with `dry_run` a `CostEstimate`.
    """
    arguments = {"run_id": run_id, "question_id": question_id, "gold": gold, "spending": spending}
    return Launch(f"{__name__}:repair", settings, spending.secrets_with(), dry_run=dry_run, **arguments)


def latest_repair(db: Database, run_id: str) -> Job | None:
    """Return the newest job that judged a question of this run again for a corrected gold."""
    title = _TITLE.format(run_id)
    return next((job for job in jobs.list_jobs(db) if (job.kind, job.title) == ("repair", title)), None)


def repair(
    job: JobContext,
    settings: Settings,
    run_id: str,
    question_id: str,
    gold: str | None,
    spending: Spending,
    dry_run: bool = False,
) -> str | CostEstimate:
    """Correct or drop a gold in one transaction, so that a stop or a failed call changes nothing."""
    db, gold = open_database(settings.database), gold and gold.strip()
    with jobs.own_job(db, run_id), ExitStack() as recorded:
        run = runs.get_run(db, run_id)
        row = _repairable(db, run, question_id)
        is_dropped = row.id in dropped_questions(run.plan.gold_edits)
        if gold is not None and not 0 < len(gold) <= _LONGEST_GOLD:
            raise InputError(f"A gold has 1 to {_LONGEST_GOLD:,} characters. Or drop the question.")
        if dry_run and gold in (None, row.gold):
            return CostEstimate.of_work("No answer needs judging again.", [], spending, 0.0)
        if gold == (None if is_dropped else row.gold):
            return f"{row.id} {'has that gold' if gold else 'is dropped'} already, so nothing was changed."
        edit = GoldEdit(question=row.id, was=row.gold, now=gold)
        if gold is None or gold == row.gold:
            _require_others(db, run, edit)
            with db.write() as session:
                _disclose(session, run, edit)
            return f"{row.id} counts again." if gold else f"{row.id} is dropped. {NOT_IN_THE_DATA}"
        # The marked messages held the old gold, so they say nothing of the new one.
        question = replace(
            as_question(row), gold=gold, evidence=(), evidence_sessions=(), outdated=(), unanswerable=False
        )
        spec = run.spec.amended(**spending.given())
        stale = _stale_verdicts(db, settings, run, spec, row.id, dry_run=dry_run)
        if dry_run:
            return _estimate(spec, question, stale)
        if stale:  # The job ends only after the gold is stored, since pages redraw when it ends.
            job.hide(settings.secrets())
            work = recorded.enter_context(
                job.new(settings, "repair", _TITLE.format(run.id), spec.gateway_config)
            )
            _judge_again(job, work, run, spec, question, stale)
            edit.cost_usd = work.cost_usd()
        verdicts = [each.verdict for each in stale]
        with db.write() as session:
            _replace_gold(session, run, question, verdicts)
            _disclose(session, run, edit)
    judged = f" Verdicts given again: {len(verdicts)}." * bool(verdicts)
    return f"The gold of {row.id} is corrected.{judged} {NOT_IN_THE_DATA}"


def _repairable(db: Database, run: Run, question_id: str) -> QuestionRow:
    if run.plan.dataset.name != OWN_DATA:
        raise InputError("Only your own data's golds can be changed. For a benchmark's, use --errata.")
    runs.require_own(run, "repaired")
    if run.plan.race:
        raise InputError(
            "This run's golds decided when it stopped, so they cannot change. Correct the data and run again."
        )
    # A resume reads its questions from the data, and would answer this one by the old gold.
    left = "SELECT 1 FROM result WHERE run_id = ? AND question_id = ? AND status != 'done'"
    if run.state != "finished" or db.rows(left, [run.id, question_id]):
        raise InputError(f"Run {run.id} has work left on it. Finish that first: membench resume {run.id}")
    if (row := get_question(db, run.id, question_id)) is None:
        raise InputError(f"Run {run.id} has no question {question_id!r}.")
    return row


def _require_others(db: Database, run: Run, edit: GoldEdit) -> None:
    dropped = len(dropped_questions([*run.plan.gold_edits, edit]))
    if dropped == db.rows("SELECT count(*) FROM question WHERE run_id = ?", [run.id])[0][0]:
        raise InputError("That is the run's last question. Keep at least one.")


def _stale_verdicts(
    db: Database, settings: Settings, run: Run, spec: RunSpec, question_id: str, *, dry_run: bool
) -> list[_Stale]:
    """Return the question's verdicts. Raises `InputError` unless each judge can be asked as it was before."""
    rules = get_benchmark(OWN_DATA).rules
    passes = {judging.number: judging for judging in list_passes(db, run.id)}
    models = [model for judging in passes.values() for model in judging.judge.models]
    check_option_models(spec.model_options, [*models, *run.spec.model_options])
    if option_changes(run.spec, spec, models, "Here"):
        raise InputError("A repair uses the model options that the run was judged with. Give no others.")
    if passes:
        require_answers(db, run)
    for number, judging in passes.items():
        judge = judging.judge
        theirs = judging.source != "judge" or run.has_imported_pass(number)
        if theirs or judge_prompts(rules, judge) != judging.prompts:
            raise InputError(f"The judge of pass {number} cannot be asked again. Drop the question instead.")
        if any(REDACTED in model for model in judge.models):
            raise InputError("A secret in the judge's command was not stored. Drop the question instead.")
        if (judging.endpoint or None) not in (None, endpoint_of(judge.models[0], "judge", settings)):
            raise InputError(f"Pass {number} was judged at {judging.endpoint}. Set that endpoint again.")
        if not dry_run:
            require_option_secrets(spec, judge.models)
        require_usable_judge(rules, judge, settings, spec.gateway_config, dry_run=dry_run)
    with db.read() as session:
        own = {"run_id": run.id, "question_id": question_id}
        answers = {(r.system, r.repeat): r.answer for r in session.exec(select(Result).filter_by(**own))}
        verdicts = [v for v in session.exec(select(Verdict).filter_by(**own)) if v.pass_number in passes]
    return [_Stale(v, passes[v.pass_number].judge, answers[v.system, v.repeat] or "") for v in verdicts]


def _estimate(spec: RunSpec, question: Question, stale: list[_Stale]) -> CostEstimate:
    rules, config = get_benchmark(OWN_DATA).rules, spec.gateway_config
    lines = [
        line
        for verdict, judge, answer in stale
        for line in judging_lines(rules, judge, {verdict.system: [(question, answer)]}, config)
    ]
    return CostEstimate.of_work(f"Answers to judge again: {len(stale):,}.", lines, config, 0.0)


def _judge_again(
    job: JobContext, work: Work, run: Run, spec: RunSpec, question: Question, stale: list[_Stale]
) -> None:
    """Give each stale verdict a new value, by the same judge and without storing it."""
    rules = get_benchmark(OWN_DATA).rules
    answering = {each.name for each in run.plan.systems if each.answers_itself and run.kind != "answers"}
    models = work.gateway().client("repair", phase="judge")

    def renew(each: _Stale) -> None:
        verdict, judge, answer = each
        own_answer = verdict.system in answering
        longest = longest_own_answer(rules, spec.answer_tokens) if own_answer else LONGEST_PREDICTION
        judgment = judge_answer(rules, judge, models, question, answer, salt="", longest=longest)
        if judgment.grade is None:
            raise CallFailed(f"The judge gave no verdict, so the gold is as it was. {judgment.error}")
        verdict.verdict, verdict.split, verdict.error = judgment.verdict, judgment.split, None
        verdict.scores, verdict.items = dict(judgment.grade.scores), list(judgment.grade.items)
        verdict.votes = judgment.votes

    try:
        job.map("Judging again", renew, stale, threads=1)
    except Halt as halt:  # A repair keeps nothing that could be resumed, so it fails rather than pauses.
        raise CallFailed(f"The gold is as it was. {halt}") from None


def _replace_gold(session: Session, run: Run, question: Question, verdicts: list[Verdict]) -> None:
    row = session.get_one(QuestionRow, (run.id, question.id))
    row.sqlmodel_update(runs.question_columns(question, row.case_id, row.position, None) | {"excerpt": []})
    own = {"run_id": run.id, "question_id": question.id}
    # Labels and opinions that were given against the old gold.
    session.connection().execute(delete(Review).filter_by(**own))
    session.connection().execute(
        delete(Opinion).filter_by(run_id=run.id, kind="failure", subject=question.id)
    )
    for result in session.exec(select(Result).filter_by(**own)).all():
        _rescore(session, run, get_benchmark(OWN_DATA).rules, question, result)
    for verdict in verdicts:
        session.merge(verdict)


def _rescore(session: Session, run: Run, rules: Rules, question: Question, result: Result) -> None:
    """Score what was shown and answered, as a run does for a question with no evidence."""
    scores = {name: value for name, value in result.scores.items() if name == "history_share"}
    if result.hits_key:
        hits = [
            hit | {"gold": False} for hit in unpack(session.get_one(Blob, (run.id, result.hits_key)).data)
        ]
        result.hits_key, data = pack(hits)
        session.merge(Blob(run_id=run.id, key=result.hits_key, data=data))
        shown = (hit["text"] for hit in hits if not (hit.get("cut") or hit.get("leak")))
        scores |= rules.score_text(question, "\n".join(shown))
    if result.answer is not None and (result.hits_key or run.kind == "answers"):
        scores |= rules.score_answer(question, result.answer)
    elif result.answer is not None:
        budget = run.spec.context_size
        scores |= score_own_answer(rules, question, result.answer, budget, leaked=bool(result.leaks))
    unknown = ["found_at_tokens", "fillable_tokens", *(f"evidence_{name}" for name in _OF_THE_EVIDENCE)]
    result.sqlmodel_update(dict.fromkeys(unknown) | {"scores": scores, "outdated_served": False})


def _disclose(session: Session, run: Run, edit: GoldEdit) -> None:
    edits = [*run.plan.gold_edits, edit]
    narrowed = [reason for reason in run.plan.narrowed if not reason.startswith(DROPPED)]
    if dropped := len(dropped_questions(edits)):
        narrowed.append(f"{DROPPED}{dropped:,}")
    changes = {"gold_edits": [each.model_dump() for each in edits], "narrowed": narrowed}
    runs.touch(session, run.id, plan_json=run.plan_json | changes)
