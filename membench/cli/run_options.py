"""Turns the flags of `membench run`, and a config file, into a spec."""

import json
import tomllib
from pathlib import Path
from typing import Any

from membench.errors import InputError
from membench.settings import Settings
from membench.spec import RunSpec

_PROMPTS = ("answer_prompt", "judge_prompt")


def build_spec(flags: dict[str, Any], config: Path | None, settings: Settings) -> RunSpec:
    """Flags win over the config file, which wins over an eval-only run's spec and the settings."""
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    for name in _PROMPTS:
        if name in given:
            given[name] = read_text(given[name])
    for name, parse in (("benchmark_options", str), ("prices", _two_numbers), ("limits", _endpoint_limit)):
        if name in given:
            given[name] = {key: parse(value) for key, value in map(_key_and_value, given[name])}
    fields = (read_config(config) if config else {}) | given
    if "judge_model" in fields and "judge_models" in fields:
        del fields["judge_model"]
    if fields.get("eval_only"):
        fields = _inherited(str(fields.pop("eval_only")), settings) | fields
        if "judge_model" in fields:
            del fields["judge_models"]
    elif not {"answer_model", "judge_model", "judge_models"} & fields.keys():
        fields |= {"answer_model": settings.answer_model, "judge_model": settings.judge_model}
    for name, flag in (("benchmark", "--benchmark demo"), ("adapters", "--adapter bm25")):
        if not fields.get(name):
            raise InputError(f"No {flag.split()[0]} given. Try {flag}.")
    return RunSpec(**fields)


def read_prices(given: list[str]) -> dict[str, tuple[float, float]]:
    prices = {model: _two_numbers(value) for model, value in map(_key_and_value, given)}
    return RunSpec(benchmark="custom", adapters=["no-memory"], prices=prices).prices


def read_text(path: Path) -> str:
    from membench.benchmarks.reading.decoding import open_text

    with open_text(path) as file:
        return file.read()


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
    fresh: dict[str, Any] = {"eval_only": source.id, "name": None, "keep": False, "budget": None}
    fresh |= {"sweep_k": (), "sweep_context_tokens": ()}
    return source.spec.model_dump() | fresh


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"Cannot read {text!r}: write NAME=VALUE.")
    return key.strip(), value.strip()


def _two_numbers(text: str) -> list[str]:
    if text.count(",") != 1:
        raise InputError(
            f"Cannot read the price {text!r}: write MODEL=INPUT,OUTPUT, in dollars a million tokens."
        )
    return text.split(",")


def _endpoint_limit(text: str) -> dict[str, str | None]:
    concurrency, _, per_minute = text.partition(",")
    return {"concurrency": concurrency or None, "requests_per_minute": per_minute or None}
