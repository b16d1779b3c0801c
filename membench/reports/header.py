"""Builds the part of a scorecard that says how a stored run was set up."""

from dataclasses import asdict
from typing import Any

from membench.reports.analysis.figures import known_benchmark, sha256
from membench.reports.analysis.usage import metered
from membench.reports.audit_model import SystemAudit
from membench.reports.data.audits import latest_audits
from membench.reports.data.review import review_agreement
from membench.reports.folders import FolderHider
from membench.reports.model import (
    Dataset,
    Disclosure,
    JudgeCheck,
    Judging,
    Prompt,
    RunInfo,
    Scorecard,
    System,
)
from membench.reports.wording import timestamp
from membench.spec import RunSpec
from membench.store.database import Database
from membench.store.plan import RunPlan
from membench.store.report_cards import cards_of
from membench.store.results import discarded_checks_usd, list_passes
from membench.store.tables import JudgingPass, Run


def read_header(db: Database, run: Run) -> Scorecard:
    """Read a run's settings and costs into a scorecard, whose figures `analyse` then fills in."""
    plan = run.plan
    info = {
        "id": run.id,
        "state": run.state,
        "stop_reason": run.stop_reason,
        "pass": None,
        "scored": False,
        "kind": run.kind,
        "name": run.name,
        "note": run.note,
        "ingested_by": run.ingested_by,
        "imported": plan.imported is not None,
        "recording": plan.recording,
        "repeat_of": plan.repeat_of and plan.repeat_of.id,
        "created_at": timestamp(run.began_at),
        "unsettled_usd": run.unsettled_usd,
        "discarded_checks_usd": discarded_checks_usd(db, run.id),
    }
    audits = cited_audits(db, run)
    card = Scorecard(
        format=1,
        run=RunInfo.model_validate(info),
        coverage="partial",
        disclosure=_disclosure(db, run, plan),
        systems=[
            System(**system.model_dump(), **metered(db, run, system), audit=audits.get(system.name))
            for system in plan.systems
        ],
        comparisons=[],
        questions=[],
    )
    # A system's name finds its rows, so only an export can change it.
    return folder_hider(db, run)(card, keep={"name"})


def folder_hider(db: Database, run: Run) -> FolderHider:
    spec, plan = run.spec, run.plan
    given = [text for each in plan.systems for text in (each.adapter, *each.options.values())]
    return FolderHider(plan.directory, [db.path, spec.data, spec.errata, *given])


def disclosed_spec(run: Run) -> RunSpec:
    """Return the run's spec to show, never to act on. An imported run's is the one in its bundle."""
    spec, origin = run.spec.redacted(), run.imported
    return RunSpec(**origin.spec).amended(model_options=spec.model_options) if origin else spec


def cited_audits(db: Database, run: Run) -> dict[str, SystemAudit]:
    """Return each system's latest audit. An imported run has only those that its bundle holds."""
    if origin := run.imported:
        return {name: SystemAudit.model_validate(audit) for name, audit in origin.audits.items()}
    return latest_audits(db, run.plan.systems)


def cited_cards(db: Database, run: Run, judging: JudgingPass) -> list[dict[str, Any]]:
    """List the report cards of a pass's judge, newest first. An imported pass has only its bundle's."""
    if (origin := run.imported) and run.has_imported_pass(judging.number):
        return origin.report_cards.get(judging.number, [])
    return [row.card for row in cards_of(db, judging.judge)] if judging.source == "judge" else []


def _disclosure(db: Database, run: Run, plan: RunPlan) -> Disclosure:
    spec, passes = disclosed_spec(run), list_passes(db, run.id)
    prompts = {f"reader/{name}": text for name, text in plan.reader_prompts.items()} | {
        f"judge/{judging.number}/{name}": text for judging in passes for name, text in judging.prompts.items()
    }
    retrieves = run.kind != "answers"
    return Disclosure(
        dataset=Dataset(**plan.dataset.model_dump()),
        categories=plan.categories,
        limit=spec.limit,
        seed=spec.seed,
        k=spec.depth if retrieves else None,
        context_tokens=spec.context_size if retrieves else None,
        fill_context=spec.fills_context,
        reader=plan.reader,
        judges=[_judging(db, run, judging) for judging in passes],
        prompts={name: Prompt(text=text, sha256=sha256(text)) for name, text in prompts.items()},
        outcome_basis="judge",
        workers=plan.workers,
        membench_version=plan.membench_version,
        command=plan.command,
        category_ids=plan.category_ids,
        repeats=spec.repeats,
        smoke=plan.smoke,
        narrowed=plan.narrowed,
        judged_headline=plan.headline,
        keyless_headline=plan.keyless_headline,
        token_estimate=plan.token_estimate,
        errata=plan.errata,
        gold_edits=plan.gold_edits,
        race=plan.race,
        extensions=plan.extensions,
        looks=plan.looks,
        model_options=spec.model_options,
        served_models=sorted(plan.served_models),
        notes=plan.warnings,
        spec=spec.model_dump(mode="json"),
    )


def _judging(db: Database, run: Run, judging: JudgingPass) -> Judging:
    judge = judging.judge
    cards = cited_cards(db, run, judging)
    review = review_agreement(db, run, judging.number)
    return Judging(
        pass_number=judging.number,
        source=judging.source,
        models=list(judge.models),
        style=judge.style,
        double_check=judge.double_check,
        endpoint=judging.endpoint,
        prompts={name: sha256(text) for name, text in judging.prompts.items()},
        own_prompt=judge.prompt,
        check=_check(run, judging, cards[0] if cards else None),
        # The examples quote whatever data the judge was tested on, which may not be this run's.
        report_card={name: value for name, value in cards[0].items() if name != "examples"}
        if cards
        else None,
        failed_report_cards=sum(card["result"] == "fail" for card in cards),
        review=None if review is None else asdict(review) | {"summary": str(review)},
    )


def _check(run: Run, judging: JudgingPass, card: dict[str, Any] | None) -> JudgeCheck | None:
    """Return the judge's check. A failed report card overrules it, and a passed one stands in for it."""
    if (benchmark := known_benchmark(run.spec.benchmark)) and benchmark.rules.multiple_choice:
        return JudgeCheck(result="not_needed", summary="Letters are compared by rule, and no judge is asked.")
    check = JudgeCheck.model_validate(judging.judge_check) if judging.judge_check else None
    undecided = check is None or check.result == "not_verified"
    if card and (card["result"] == "fail" or (card["result"] == "pass" and undecided)):
        finding = {"result": card["result"], "summary": f"By its full report card: {card['summary']}"}
        return check.model_copy(update=finding) if check else JudgeCheck(**finding)
    return check
