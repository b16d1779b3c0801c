"""Turns the flags of `membench run`, and a config file, into a spec."""

import json
import tomllib
from pathlib import Path
from typing import Any

from membench.cli.options import (
    read_pairs,
    read_text,
)
from membench.errors import InputError
from membench.settings import Settings
from membench.spec import Mark, RunSpec


def build_spec(flags: dict[str, Any], config: Path | None, settings: Settings) -> RunSpec:
    """Build a run's spec from the flags, then the config file, then an eval-only run or the settings."""
    fields = given_fields(flags, config)
    if fields.get("eval_only"):
        inherited = _inherited(str(fields.pop("eval_only")), settings)
        if inherited["k"] is None and fields.keys() & {"k", "sweep_k"}:
            del inherited["context_tokens"]  # The size for equal context would cut k hits short.
        fields = inherited | fields
    elif not {"answer_model", "judge_models"} & fields.keys():
        judges = [settings.judge_model] if settings.judge_model else []
        fields |= {"answer_model": settings.answer_model, "judge_models": judges}
    for name, flag in (("benchmark", "--benchmark demo"), ("adapters", "--adapter bm25")):
        if not fields.get(name):
            raise InputError(f"No {flag.split()[0]} given. Try {flag}.")
    return RunSpec(**fields)


def given_fields(flags: dict[str, Any], config: Path | None) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    for name in RunSpec.marked(Mark.FROM_FILE):
        if name in given:
            given[name] = read_text(given[name])
    if "benchmark_options" in given:
        given["benchmark_options"] = read_pairs("--option", "KEY=VALUE", given["benchmark_options"])
    if "limits" in given:
        limits = read_pairs("--endpoint-limit", "NAME=N[,RPM]", given["limits"])
        given["limits"] = {name: _endpoint_limit(text) for name, text in limits.items()}
    return (read_config(config) if config else {}) | given


def read_config(path: Path) -> dict[str, Any]:
    from membench.benchmarks.reading.decoding import TooDeep, clean

    text = read_text(path)
    try:
        fields = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
        clean(fields)  # For its check of the depth.
    except (RecursionError, TooDeep):
        raise InputError(f"{path}: {TooDeep()}.") from None
    except ValueError as error:
        raise InputError(f"{path} is neither TOML nor JSON: {error}.") from None
    return {name.replace("-", "_"): value for name, value in fields.items()}


def _inherited(reference: str, settings: Settings) -> dict[str, Any]:
    from membench.store.database import open_database
    from membench.store.runs import get_run

    source = get_run(open_database(settings.database), reference)
    return source.spec.model_dump(exclude=set(RunSpec.marked(Mark.NOT_INHERITED))) | {"eval_only": source.id}


def _endpoint_limit(text: str) -> dict[str, str | None]:
    concurrency, _, per_minute = text.partition(",")
    return {"concurrency": concurrency or None, "requests_per_minute": per_minute or None}
