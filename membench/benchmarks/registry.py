"""Finds a benchmark by name, or by the look of a file. Each is imported on first use."""

import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from membench.benchmarks.protocol import Benchmark, DataRequest, Dataset
from membench.benchmarks.reading.decoding import open_text
from membench.errors import InputError
from membench.records import Progress, ignore_progress
from membench.spec import RunSpec

_MODULES = {
    "demo": "demo",
    "locomo": "locomo",
    "longmemeval": "longmemeval",
    "longmemeval-v2": "longmemeval_v2",
    "beam": "beam",
    "perltqa": "perltqa",
    "personamem": "personamem",
    "lifebench": "lifebench",
    "convomem": "convomem",
    "staleness": "staleness",
    "custom": "custom",
}


def benchmark_names() -> list[str]:
    return list(_MODULES)


def get_benchmark(name: str) -> Benchmark:
    module = _MODULES.get(name.strip().lower().replace("_", "-"))
    if module is None:
        raise InputError(f"There is no benchmark {name!r}. The benchmarks are: {', '.join(_MODULES)}.")
    benchmark: Benchmark = import_module(f"membench.benchmarks.{module}").BENCHMARK
    return benchmark


def open_dataset(spec: RunSpec, home: Path, progress: Progress = ignore_progress) -> Dataset:
    request = DataRequest(home, spec.data, spec.variant, spec.benchmark_options, progress)
    return open_request(get_benchmark(spec.benchmark), request)


def open_request(benchmark: Benchmark, request: DataRequest) -> Dataset:
    """Open data without a run. The variant and options are as the user gave them, and are checked here."""
    if benchmark.needs_data and request.data is None:
        raise InputError(f"The benchmark {benchmark.name} has no data of its own. Give yours with --data.")
    variant, options = variant_named(benchmark, request.variant), _options(benchmark, request.options)
    try:
        return benchmark.open(DataRequest(request.home, request.data, variant, options, request.progress))
    except InputError as error:
        likely = likely_benchmark(Path(request.data)) if request.data else None
        if likely is None or likely == benchmark.name:
            raise
        raise InputError(f"{error}{_advice(get_benchmark(likely), request)}") from None


def _advice(likely: Benchmark, request: DataRequest) -> str:
    """Suggest the benchmark that the data resembles, but only after checking that it can read the data."""
    try:
        likely.open(DataRequest(request.home, request.data, None, _options(likely, {}), request.progress))
    except InputError as error:
        return "" if likely.needs_data else f" It resembles {likely.title}, but is not that either: {error}"
    flags = [flag for flag, given in (("--variant", request.variant), ("--option", request.options)) if given]
    without = f", without {' or '.join(flags)}" if flags else ""
    return f" This looks like data for {likely.name}: try --benchmark {likely.name}{without}."


def variant_named(benchmark: Benchmark, given: str | None) -> str | None:
    if given is None:
        return None
    if not benchmark.variants:
        raise InputError(f"The benchmark {benchmark.name} has no variants, so {given!r} cannot be used.")
    return _one_of(benchmark.variants, given, f"The benchmark {benchmark.name} has no variant")


def _options(benchmark: Benchmark, given: Mapping[str, str]) -> dict[str, str]:
    known = {option.name: option for option in benchmark.options}
    values = {option.name: option.default for option in benchmark.options}
    for name, value in given.items():
        if name not in known:
            valid = f"Its options are: {', '.join(known)}." if known else "It takes none."
            raise InputError(f"The benchmark {benchmark.name} has no option {name!r}. {valid}")
        choices = known[name].choices
        values[name] = _one_of(choices, value, f"The option {name} cannot be") if choices else value.strip()
    return values


def _one_of(choices: tuple[str, ...], given: str, complaint: str) -> str:
    for choice in choices:
        if choice.casefold() == given.strip().casefold():
            return choice
    raise InputError(f"{complaint} {given!r}. Choose from: {', '.join(choices)}.")


_SNIFFED_CHARACTERS = 200_000
_FILE_NAMES = {
    "beam": ("chat.json", "*/chat.json", "*/*/chat.json", "chats/*/*/chat.json"),
    "longmemeval-v2": ("trajectories.jsonl", "haystacks"),
    "perltqa": ("perltmem*.json", "perltqa*.json"),
    "personamem": ("shared_contexts_*.jsonl",),
    "convomem": ("batched_*.json", "*_evidence"),
}
# The first match wins, so the general shapes come last.
_FIELDS = {
    "longmemeval": "haystack_sessions|haystack_session_ids|haystack_dates",
    "longmemeval-v2": "eval_function|accessibility_tree|state_index",
    "convomem": "message_evidences",
    "locomo": "speaker_a|dia_id|adversarial_answer|dialog",
    "beam": "batch_number|time_anchor|probing_questions|contradiction_resolution",
    "perltqa": "Reference Memory|profile_description|social_relationship",
    "custom": "messages|conversations|conversation_id|sessions",
}


def likely_benchmark(path: Path) -> str | None:
    try:
        if path.is_dir():
            named = (name for name, globs in _FILE_NAMES.items() if any(any(path.glob(g)) for g in globs))
            return next(named, None)
        with open_text(path) as text:
            head = text.read(_SNIFFED_CHARACTERS)
    except (InputError, OSError, ValueError):
        return None
    if path.suffix.lower() in {".csv", ".tsv"}:
        return "personamem" if "end_index_in_shared_context" in head else "custom"
    if re.search(r'"dia_id"\s*:\s*"\d{4}-\d\d-\d\d_', head):
        return "lifebench"
    return next((name for name, fields in _FIELDS.items() if re.search(rf'"(?:{fields})"\s*:', head)), None)
