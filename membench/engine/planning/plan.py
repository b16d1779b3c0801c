"""Checks a spec against its data, adapters and keys, and settles what the run will disclose."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from membench import __version__
from membench.adapters.protocol import CallEstimate
from membench.adapters.registry import ResolvedSystem, resolve
from membench.adapters.support.vendor_presets import chosen_preset, preset_note
from membench.benchmarks.errata import load_errata
from membench.benchmarks.protocol import Benchmark, Dataset
from membench.benchmarks.registry import get_benchmark, open_dataset
from membench.benchmarks.sampling import Selection, select, selection_notes
from membench.command_line import command_for
from membench.engine.case.reader import Reader
from membench.engine.case.reader_context import hits_to_fill
from membench.engine.case.resources import DEFAULT_WORKERS
from membench.engine.planning.context_size import with_context_size
from membench.engine.planning.embedders import with_embedders
from membench.engine.planning.race import check_race, race_for, race_warnings
from membench.errors import InputError
from membench.jobs.spending import check_option_models, require_prices
from membench.model_config import ModelOptions, is_local_program
from membench.models.backend import ROLES
from membench.models.gateway import Gateway
from membench.models.spending.prices import Prices
from membench.models.tokens import TOKEN_ESTIMATE
from membench.records import Progress, Session, Turn, ignore_progress
from membench.redaction import mask_embedded
from membench.scoring.judge import judge_prompts
from membench.scoring.rules import Rules
from membench.settings import EndpointRole, Settings
from membench.spec import JudgeSpec, Mark, RunSpec, SystemSpec, format_options, repeated
from membench.store import runs
from membench.store.database import Database
from membench.store.plan import DatasetPlan, RunPlan, SystemPlan
from membench.store.tables import JudgingPass, Run

# Enough history to learn which models a system calls.
_ONE_TURN = [Session(id="s1", date=None, turns=[Turn(id="t1", speaker="user", role="user", text="Hello.")])]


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
    _check_choices(spec, benchmark.rules, systems)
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
                *_budget_warnings(spec, systems),
                *_price_warnings(spec, systems, settings),
                *_hit_limit_warnings(spec, systems),
                *_evidence_warnings(dataset, systems),
                *_tuning_warnings(benchmark, systems),
                *_preset_notes(spec, systems),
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


def models_called(spec: RunSpec, judge: JudgeSpec | None, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    """Return the models that a run is expected to call. With no systems, it only judges."""
    judging = judge.models if judge and not get_benchmark(spec.benchmark).rules.multiple_choice else ()
    reading = [spec.reader_model] if spec.reader_model and systems else []
    own = (call.model for each in systems.values() for call in own_calls(spec, each) or ())
    return list(dict.fromkeys([*reading, *judging, *own]))


def check_spending(
    spec: RunSpec,
    judge: JudgeSpec | None,
    systems: Mapping[str, ResolvedSystem],
    inherited: Container[str] = (),
) -> list[str]:
    """Refuse a budget that cannot be kept, and options for a model that the run never calls. Return warnings.

    Options for the `inherited` models came from an earlier run, and are let through.
    """
    called = models_called(spec, judge, systems)
    require_prices(spec.gateway_config, called)
    options = {model: fields for model, fields in spec.model_options.items() if model not in inherited}
    return check_options_of_systems(options, systems.values(), spec.reader_model, called)


def check_options_of_systems(
    options: ModelOptions,
    systems: Collection[ResolvedSystem],
    default_model: str | None,
    others: Sequence[str] = (),
) -> list[str]:
    """Refuse options for a model that neither the systems call nor `others` names.

    If a system may call models that it does not announce, the result is a warning instead.
    """
    calls = [system.estimate(_ONE_TURN, default_model) for system in systems]
    models = [*others, *(call.model for each in calls for call in each or ())]
    models += [name for name in options if any(name in each.options.values() for each in systems)]
    announced = None not in calls and all(system.built_in for system in systems)
    return check_option_models(options, models, refuse=announced)


def own_calls(spec: RunSpec, system: ResolvedSystem) -> list[CallEstimate] | None:
    """Return the model calls that a system makes to store one message, or None if they are hidden."""
    return system.estimate(_ONE_TURN, spec.reader_model)


def _budget_warnings(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        f"The budget cannot be enforced for what {name} spends outside membench."
        for name, system in systems.items()
        if spec.gateway_config.needs_prices and own_calls(spec, system) is None
    ]


def _price_warnings(spec: RunSpec, systems: Mapping[str, ResolvedSystem], settings: Settings) -> list[str]:
    local: list[str | None] = []
    if settings.endpoint("answer").on_loopback:
        local += models_called(spec, None, systems)
    if settings.endpoint("judge").on_loopback:
        local += spec.judge_models
    prices = Prices(spec.prices)
    return [said for model in dict.fromkeys(local) if model and (said := prices.assumption(model))]


def _hit_limit_warnings(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        f"{name} returns at most {most:,} hits, which may not fill the context budget."
        for name, system in systems.items()
        if spec.fills_context
        and (most := system.traits.most_hits)
        and most < hits_to_fill(max((spec.context_size, *spec.sweep_context_tokens)))
    ]


def _evidence_warnings(dataset: Dataset, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    wanting = [name for name, system in systems.items() if system.traits.wants_evidence]
    cases = dict.fromkeys(ref.case for ref in dataset.questions)
    questions = (question for case in cases for question in dataset.questions_of(case))
    if not wanting or any(question.evidence or question.evidence_sessions for question in questions):
        return []
    return [f"The data marks no evidence, so {name} is given none and is no ceiling." for name in wanting]


def _tuning_warnings(benchmark: Benchmark, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        f"The defaults of {name} were tuned on this benchmark's {cases}, which flatters it there."
        for name, system in systems.items()
        if (cases := system.info.tuned_on.get(benchmark.name))
    ]


def _preset_notes(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        preset_note(name, preset, system.options, spec)
        for name, system in systems.items()
        if (preset := chosen_preset(system.info, system.options))
    ]


def _check_multiple_choice(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> None:
    if spec.reader_model is None:
        raise InputError(
            f"{spec.benchmark} is multiple choice, so it needs a model to choose. Add --answer-model."
        )
    for name, system in systems.items():
        if system.traits.answers_itself and system.traits.role == "contender":
            raise InputError(
                f"{name} answers by itself, but only the reader is shown the options of {spec.benchmark}. "
                "Enter a system that can be searched."
            )


def _check_choices(spec: RunSpec, rules: Rules, systems: Mapping[str, ResolvedSystem]) -> None:
    if rules.multiple_choice:
        _check_multiple_choice(spec, systems)
    if spec.judge:
        judge_prompts(rules, spec.judge)
    else:
        for name in RunSpec.marked(Mark.NEEDS_A_MODEL):
            if getattr(spec, name) != RunSpec.model_fields[name].default:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} needs a model. Add --answer-model or --judge-model.")
    if twice := repeated(map(str, (spec.depth, *spec.sweep_k))):
        raise InputError(f"k = {twice[0]} is given twice. --sweep-k takes the values other than --k.")
    if spec.fill_context and spec.sweep_k:
        raise InputError(
            "With --fill-context, k does not limit the hits, so --sweep-k has nothing to vary. "
            "Use --sweep-context-tokens."
        )
    if twice := repeated(map(str, (spec.context_tokens, *spec.sweep_context_tokens))):
        raise InputError(
            f"A context of {twice[0]} tokens is given twice. "
            "--sweep-context-tokens takes the values other than --context-tokens."
        )
    if spec.sweep_k and spec.sweep_context_tokens:
        raise InputError("A sweep varies either k or the context budget. Give only one of the two.")
    known = [*ROLES, *(system.adapter for system in systems.values())]
    for name in spec.limits:
        if name not in known:
            raise InputError(f"There is no endpoint {name} to limit. Choose from {', '.join(known)}.")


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
