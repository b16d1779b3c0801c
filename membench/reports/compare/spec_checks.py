"""Checks a scorecard's disclosure, systems and rows against the settings and command that it holds."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from membench.adapters.registry import BUILT_IN
from membench.benchmarks.protocol import Benchmark
from membench.benchmarks.sampling import NOTHING_LEFT_OUT, may_narrow
from membench.errors import InputError
from membench.reports.model import Scorecard, System
from membench.spec import Mark, RunSpec, SystemSpec

_LIMIT = "a limit: "


def contradictions(card: Scorecard, benchmark: Benchmark | None) -> Iterator[str]:
    stated, spec = card.disclosure.spec, None
    if stated:
        try:
            # A later version may have added settings.
            spec = RunSpec(**{name: value for name, value in stated.items() if name in RunSpec.model_fields})
        except InputError as error:
            yield f"disclosure.spec: {error}"
    elif "spec" in card.disclosure.model_fields_set and "+" not in card.run.id:
        yield "disclosure.spec: only a comparison of several runs has no settings"
    yield from _in_selection(card, spec, benchmark)
    yield from _in_extensions(card)
    if spec is None:
        return
    for path, disclosed, asked in _stated_twice(card, spec):
        if disclosed != asked:
            yield f"{path}: stated {_shown(disclosed)}, but the run's settings say {_shown(asked)}"


def _stated_twice(card: Scorecard, spec: RunSpec) -> Iterator[tuple[str, Any, Any]]:
    """Yield the path and value of each field that the settings also give, and their value for it."""
    disclosure, dataset = card.disclosure, card.disclosure.dataset
    bake_off = card.run.kind != "answers"
    for name in ("limit", "seed", "repeats"):
        yield f"disclosure.{name}", getattr(disclosure, name), getattr(spec, name)
    yield "disclosure.model_options", disclosure.model_options, spec.model_options
    yield "disclosure.dataset.name", dataset.name, _folded(spec.benchmark).replace("_", "-")
    if spec.variant and dataset.variant:
        yield "disclosure.dataset.variant", _folded(dataset.variant), _folded(spec.variant)
    for name, value in spec.benchmark_options.items():
        yield f"disclosure.dataset.options.{name}", _folded(dataset.options.get(name, value)), _folded(value)
    if spec.errata:
        yield "disclosure.errata", bool(disclosure.errata), True
    yield from _in_command(disclosure.command, spec)
    passes = {judging.pass_number: judging for judging in disclosure.judges}
    # A result file's own verdicts come before those of the judge that was asked for.
    at = int(not bake_off and 1 in passes and passes[1].source == "imported")
    first = passes.get(at + 1)
    if judge := spec.judge:
        asked = {"models": list(judge.models), "style": judge.style, "double_check": judge.double_check}
        for name, setting in (asked | {"own_prompt": judge.prompt}).items():
            yield f"disclosure.judges[{at}].{name}", getattr(first, name, None), setting
    if not bake_off:
        yield "run.kind", "answers", "answers" if disclosure.k is None else "bake-off"
        return
    yield "disclosure.k", disclosure.k, spec.depth
    yield "disclosure.context_tokens", disclosure.context_tokens, spec.context_size
    yield "disclosure.fill_context", disclosure.fill_context, spec.fills_context
    yield from _in_reader(card, spec)
    yield "systems", len(card.systems), len(spec.adapters)
    for system, entry in zip(card.systems, spec.adapters, strict=False):
        for path, applied, given in _in_system(system, entry):
            yield f"systems[{system.name}].{path}", applied, given


def _in_command(command: str, spec: RunSpec) -> Iterator[tuple[str, Any, Any]]:
    try:
        flags = dict(pairwise(shlex.split(command)))
    except ValueError:
        yield "disclosure.command", command, "a command that can be run"
        return
    not_as_given = {*RunSpec.marked(Mark.RESUME_CHANGES), *RunSpec.marked(Mark.FROM_FILE)}
    for name in RunSpec.marked(Mark.EXPERIMENT):
        flag, value = f"--{name.replace('_', '-')}", getattr(spec, name)
        one_word = not isinstance(value, bool | tuple | dict)
        if flag in flags and one_word and name not in not_as_given:
            yield f"disclosure.command {flag}", flags[flag], str(value)


def _in_reader(card: Scorecard, spec: RunSpec) -> Iterator[tuple[str, Any, Any]]:
    reader: Mapping[str, Any] = card.disclosure.reader or {}
    yield "disclosure.reader.model", reader.get("model"), spec.reader_model
    asked = {
        "mode": spec.reader,
        "style": "custom" if spec.answer_prompt else spec.answer_style,
        "max_steps": spec.max_steps if spec.reader == "agentic" else 1,
        "max_tokens": spec.answer_tokens,
    }
    for name, value in asked.items():
        if name in reader and value is not None:
            yield f"disclosure.reader.{name}", reader[name], value
    if spec.answer_prompt:
        prompt = card.disclosure.prompts.get("reader/reader")
        yield "disclosure.prompts.reader/reader", prompt and prompt.text, spec.answer_prompt


def _in_system(system: System, entry: SystemSpec) -> Iterator[tuple[str, Any, Any]]:
    if entry.label:
        yield "name", system.name, entry.label
    elif system.name in BUILT_IN and entry.adapter in BUILT_IN and not entry.options:
        yield "name", system.name, entry.adapter
    # Any other name may stand for an entry of the author's adapters.toml.
    if entry.adapter in BUILT_IN or entry.is_class_file:
        yield "adapter", system.adapter, entry.adapter
    for key, text in entry.options.items():
        applied = system.options.get(key.replace("-", "_"))
        if isinstance(applied, bool):
            yield f"options.{key}", applied, text.lower() in ("true", "yes", "on", "1")
        elif isinstance(applied, int | float):
            with suppress(ValueError, OverflowError):
                yield f"options.{key}", float(applied), float(text)
        elif isinstance(applied, str) and text.isidentifier() and "embed" not in key:
            # A path is expanded, and an embedding model is named in full.
            yield f"options.{key}", applied, text


def _in_selection(card: Scorecard, spec: RunSpec | None, benchmark: Benchmark | None) -> Iterator[str]:
    """Check the run's filters against its rows, and against the reasons that decide its coverage."""
    disclosure, limit = card.disclosure, card.disclosure.limit
    rows = [row for row in card.questions if row.repeat == 0]
    questions, cases = len({row.id for row in rows}), {row.case for row in rows}
    if race := disclosure.race:  # The filters chose what the full run would have asked.
        questions, cases = sum(case.questions for case in race.order), {case.id for case in race.order}
    if limit and questions > limit:
        yield f"disclosure.limit: stated {limit}, but there are rows for {questions:,} questions"
    if spec is not None:
        for reason in disclosure.narrowed:
            if reason.startswith(_LIMIT) and not reason.startswith(f"{_LIMIT}{limit or 0:,} of "):
                yield f"disclosure.narrowed: it names {reason}, but the limit is {limit}"
        if len(cases) > (spec.max_cases or len(cases)) or (spec.cases and not cases <= set(spec.cases)):
            yield "disclosure.spec: there are rows for cases that its filters leave out"
    if disclosure.narrowed:
        return
    pins = {file.sha256 for file in benchmark.downloads(None)} if benchmark else set()
    if benchmark and disclosure.dataset.sha256 in pins and questions < benchmark.standard_questions:
        yield (
            f"disclosure.narrowed: it names no filter, but there are rows for {questions:,} of the "
            f"{benchmark.standard_questions:,} questions in this file"
        )
    # 0.1.0 did not record that a filter had fitted the data exactly.
    elif (
        spec
        and may_narrow(spec, questions, len(cases))
        and NOTHING_LEFT_OUT not in disclosure.notes
        and not disclosure.membench_version.startswith("0.1.")
    ):
        yield "disclosure.narrowed: it names no filter, but the run's settings have a limit or a filter"


def _in_extensions(card: Scorecard) -> Iterator[str]:
    """Check that the extensions follow on from each other, and that the verdict allows for each look."""
    sizes, looks = [each.questions for each in card.disclosure.extensions], card.disclosure.looks
    if looks <= (grown := sum(now > was for was, now in sizes)):
        yield f"disclosure.looks: stated {looks}, but its extensions make {grown + 1}"
    if any(now != was for (_, now), (was, _) in pairwise(sizes)):
        yield "disclosure.extensions: one does not start with the questions that the last one ended with"
    if sizes and (asked := len({row.id for row in card.questions})) > sizes[-1][1]:
        yield f"disclosure.extensions: they end at {sizes[-1][1]:,} questions, but the rows have {asked:,}"


def _folded(text: str) -> str:
    return text.strip().casefold()


def _shown(value: Any) -> str:
    return "nothing" if value is None else str(value)[:100]
