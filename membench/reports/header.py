"""Builds the part of a scorecard that says how a stored run was set up."""

from dataclasses import asdict

from membench.reports.analysis.figures import sha256
from membench.reports.analysis.usage import metered
from membench.reports.data.audits import latest_audits
from membench.reports.data.review import review_agreement
from membench.reports.model import Dataset, Disclosure, Judging, Prompt, RunInfo, Scorecard, System
from membench.reports.wording import timestamp
from membench.store.database import Database
from membench.store.plan import RunPlan
from membench.store.report_cards import cards_of
from membench.store.results import list_passes
from membench.store.tables import JudgingPass, Run


def read_header(db: Database, run: Run) -> Scorecard:
    """Its figures are blank until `analysis.analyse` fills them in."""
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
        "ingested_by": None if run.memories_of == run.id else run.memories_of,
        "created_at": timestamp(run.created_at),
        "unsettled_usd": run.unsettled_usd,
    }
    audits = latest_audits(db, plan.systems)
    return Scorecard(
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


def _disclosure(db: Database, run: Run, plan: RunPlan) -> Disclosure:
    spec, passes = run.spec.redacted(), list_passes(db, run.id)
    prompts = {f"reader/{name}": text for name, text in plan.reader_prompts.items()} | {
        f"judge/{judging.number}/{name}": text for judging in passes for name, text in judging.prompts.items()
    }
    retrieves = run.kind != "answers"
    return Disclosure(
        dataset=Dataset(**plan.dataset.model_dump()),
        categories=plan.categories,
        limit=spec.limit,
        seed=spec.seed,
        k=spec.k if retrieves else None,
        context_tokens=spec.context_tokens if retrieves else None,
        fill_context=spec.fill_context,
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
        race=plan.race,
        notes=plan.warnings,
        spec=spec.model_dump(mode="json"),
    )


def _judging(db: Database, run: Run, judging: JudgingPass) -> Judging:
    judge = judging.judge
    cards = [row.card for row in cards_of(db, judge)] if judging.source == "judge" else []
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
        # The examples quote whatever data the judge was tested on, which may not be this run's.
        report_card={name: value for name, value in cards[0].items() if name != "examples"}
        if cards
        else None,
        failed_report_cards=sum(card["result"] == "fail" for card in cards),
        review=None if review is None else asdict(review) | {"summary": str(review)},
    )
