"""Checks a spec against its data, adapters and keys, and settles what the run will disclose."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from membench import __version__
from membench.adapters.registry import ResolvedSystem, resolve
from membench.benchmarks.errata import load_errata
from membench.benchmarks.protocol import Benchmark, Dataset
from membench.benchmarks.registry import get_benchmark, open_dataset
from membench.benchmarks.sampling import Selection, select, selection_notes
from membench.command_line import command_for
from membench.engine.case.reader import Reader
from membench.engine.case.resources import DEFAULT_WORKERS
from membench.engine.planning.choices import check_choices
from membench.engine.planning.context_size import with_context_size
from membench.engine.planning.embedders import with_embedders
from membench.engine.planning.race import check_race, race_for, race_warnings
from membench.engine.planning.warnings import system_warnings
from membench.errors import InputError
from membench.model_config import is_local_program
from membench.models.gateway import Gateway
from membench.models.tokens import TOKEN_ESTIMATE
from membench.records import Progress, ignore_progress
from membench.redaction import mask_embedded
from membench.scoring.judge import judge_prompts
from membench.scoring.rules import Rules
from membench.settings import EndpointRole, Settings
from membench.spec import JudgeSpec, RunSpec, SystemSpec, format_options, repeated
from membench.store import runs
from membench.store.database import Database
from membench.store.plan import DatasetPlan, RunPlan, SystemPlan
from membench.store.tables import JudgingPass, Run


@dataclass(frozen=True)
class Prepared:
    """A run that is ready to be stored. Nothing has been spent on it."""

    spec: RunSpec
    benchmark: Benchmark
    dataset: Dataset
    systems: Mapping[str, ResolvedSystem]
    selections: list[Selection]  # One for each repeat.
    faults: Mapping[str, str]  # Known faulty golds, by question id.
    plan: RunPlan


def plan_run(
    spec: RunSpec, settings: Settings, progress: Progress = ignore_progress, earlier: Run | None = None
) -> Prepared:
    """Check a spec and plan its run, or raise `InputError`. The cheap checks come before any download.

    `earlier` is the stored run that is being resumed, extended or queried again, if there is one.
    """
    benchmark = get_benchmark(spec.benchmark)
    systems = resolve_systems(spec.adapters, settings)
    check_choices(spec, benchmark.rules, systems)
    check_race(spec, systems)
    dataset = open_dataset(spec, settings.home, progress)
    spec = with_context_size(spec, dataset)
    adapters = with_embedders(spec.adapters, systems, dataset, earlier.plan.systems if earlier else ())
    if adapters != spec.adapters:
        spec, systems = spec.model_copy(update={"adapters": adapters}), resolve_systems(adapters, settings)
    selections = [select(benchmark, dataset, spec, repeat) for repeat in range(spec.repeats)]
    if unknown := set(spec.acknowledge) - {ref.case for ref in dataset.questions}:
        raise InputError(f"Cannot acknowledge {', '.join(sorted(unknown))}: the data has no such case.")
    errata = load_errata(benchmark, dataset, spec.errata, settings.home, progress) if spec.errata else None
    race = race_for(spec, selections[0])
    plan = base_plan(benchmark, dataset, selections, command_for(spec)).model_copy(
        update={
            "systems": [system_plan(name, system) for name, system in systems.items()],
            "errata": errata and {"source": errata.source, "sha256": errata.sha256},
            "workers": choose_workers(spec, systems),
            "race": race,
            "warnings": [
                *race_warnings(race),
                *system_warnings(spec, benchmark, dataset, systems, settings),
                *selection_notes(spec, selections[0]),
            ],
            **reader_plan(spec, benchmark.rules, settings),
        }
    )
    return Prepared(spec, benchmark, dataset, systems, selections, errata.faults if errata else {}, plan)


def base_plan(benchmark: Benchmark, dataset: Dataset, selections: list[Selection], command: str) -> RunPlan:
    """Make the part of a run's plan that follows from its data alone."""
    return RunPlan(
        dataset=DatasetPlan(**asdict(dataset.identity), citation=benchmark.citation),
        systems=[],
        categories=list(dict.fromkeys(name for selection in selections for name in selection.categories)),
        category_ids=dict(benchmark.category_ids),
        smoke=benchmark.smoke,
        narrowed=selections[0].narrowed,
        headline=benchmark.rules.headline,
        keyless_headline=benchmark.rules.keyless_headline,
        token_estimate=TOKEN_ESTIMATE,
        ingestions=sum(len({ref.case for ref in selection.questions}) for selection in selections),
        membench_version=__version__,
        command=command,
        directory=str(Path.cwd()),
    )


def resolve_systems(entries: Sequence[SystemSpec], settings: Settings) -> dict[str, ResolvedSystem]:
    """Load the systems, and name each by its label or adapter, with its options if it enters twice."""
    systems = [resolve(entry, settings) for entry in entries]
    entered = Counter(
        entry.label or system.default_name for entry, system in zip(entries, systems, strict=True)
    )
    names = []
    for entry, system in zip(entries, systems, strict=True):
        options = format_options(entry.redacted().options)
        ambiguous = entered[system.default_name] > 1 and options
        names.append(
            entry.label or (f"{system.default_name} ({options})" if ambiguous else system.default_name)
        )
    if twice := repeated(names):
        raise InputError(f"Two systems are called {twice[0]}. Tell them apart with label=NAME.")
    return dict(zip(names, systems, strict=True))


def check_access(
    spec: RunSpec, judge: JudgeSpec | None, systems: Mapping[str, ResolvedSystem], settings: Settings
) -> None:
    """Raise `InputError` for a missing or rejected key. With no systems, only the judge is checked."""
    with Gateway(settings, spec.gateway_config) as gateway:
        if spec.reader_model and systems:
            gateway.check(spec.reader_model, "answer")
        for model in judge.models if judge else ():
            gateway.check(model, "judge")
        for name, system in systems.items():
            system.check(settings, gateway.client(name))


def system_plan(name: str, system: ResolvedSystem) -> SystemPlan:
    traits = system.traits
    return SystemPlan(
        name=name,
        adapter=system.adapter,
        options=dict(system.options),
        sdk_version=system.sdk_version,
        role=traits.role,
        answers_itself=traits.answers_itself,
        exempt=traits.exempt,
        unmetered=traits.unmetered,
        labels=list(traits.labels),
        source_sha256=system.source_sha256,
    )


def reader_plan(spec: RunSpec, rules: Rules, settings: Settings) -> dict[str, Any]:
    if spec.reader_model is None:
        return {"reader": None, "reader_prompts": {}}
    reader = Reader(spec.reader_model, spec, rules)
    disclosed = {
        "model": mask_embedded(reader.model),
        "endpoint": endpoint_of(reader.model, "answer", settings),
        "mode": spec.reader,
        "style": "custom" if spec.answer_prompt else spec.answer_style,
        "max_steps": reader.max_steps,
        "max_tokens": reader.max_tokens,
    }
    return {"reader": disclosed, "reader_prompts": reader.prompts}


def endpoint_of(model: str, role: EndpointRole, settings: Settings) -> str | None:
    return None if is_local_program(model) else mask_embedded(settings.endpoint(role).base_url)


def choose_workers(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> int:
    """Choose the number of threads. Work that never waits for a network gets few, as more slow it."""
    waits = spec.reader_model is not None or any(system.traits.remote for system in systems.values())
    cpu_bound = all(system.traits.plain_computation for system in systems.values())
    return spec.workers or max(DEFAULT_WORKERS if waits else 1 if cpu_bound else 2, len(systems))


def store_run(
    db: Database, prepared: Prepared, spec: RunSpec, settings: Settings, *, run_id: str, memories_of: str
) -> Run:
    """Store a prepared run under `spec`, which in a sweep has another k or size. Own `run_id` first."""
    run = Run(
        id=run_id,
        name=spec.name,
        memories_of=memories_of,
        spec_json=spec.redacted().model_dump(mode="json"),
        plan_json=prepared.plan.model_dump(mode="json") | {"command": command_for(spec)},
    )
    results = (
        {"system": system.name, "repeat": repeat, "question_id": ref.id}
        for system in prepared.plan.systems
        for repeat, selection in enumerate(prepared.selections)
        for ref in selection.questions
    )
    rules = prepared.benchmark.rules
    first_pass = judging_pass(run_id, 1, spec.judge, rules, settings) if spec.judge else None
    runs.create_run(db, run, _question_rows(prepared), results, first_pass)
    return run


def judging_pass(run_id: str, number: int, judge: JudgeSpec, rules: Rules, settings: Settings) -> JudgingPass:
    return JudgingPass(
        run_id=run_id,
        number=number,
        judge_json=judge.redacted().model_dump(mode="json"),
        endpoint=next(filter(None, (endpoint_of(model, "judge", settings) for model in judge.models)), None),
        prompts=judge_prompts(rules, judge),
    )


def _question_rows(prepared: Prepared) -> Iterator[dict[str, Any]]:
    selected = {ref.id for selection in prepared.selections for ref in selection.questions}
    refs = [ref for ref in prepared.dataset.questions if ref.id in selected]
    positions = {ref.id: position for position, ref in enumerate(refs)}
    for case_id in dict.fromkeys(ref.case for ref in refs):
        for question in prepared.dataset.questions_of(case_id):
            if question.id in positions:
                erratum = prepared.faults.get(question.id)
                yield runs.question_columns(question, case_id, positions[question.id], erratum)
