"""Writes a spec back as the `membench run` command that would start it."""

import shlex
from collections.abc import Iterator
from typing import Any

from membench.model_config import format_model_options
from membench.spec import Mark, RunSpec

# Fields whose flag is not simply their name.
_FLAGS = {
    "adapters": "--adapter",
    "benchmark_options": "--option",
    "cache": "--no-cache",
    "cases": "--case",
    "categories": "--category",
    "judge_models": "--judge-model",
    "limits": "--endpoint-limit",
    "model_options": "--model-option",
    "prices": "--price",
}


def command_for(spec: RunSpec) -> str:
    """Return the command that starts this run, quoted for a POSIX shell and with secrets redacted."""
    words = ["membench", "run"]
    for name, value in spec.redacted():
        if value == RunSpec.model_fields[name].default and name != "seed":
            continue
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if isinstance(value, bool):
            words.append(flag)
        else:
            words.extend(word for text in _texts(name, value) for word in (flag, text))
    return shlex.join(words)


def _texts(name: str, value: Any) -> Iterator[str]:
    if name in RunSpec.marked(Mark.FROM_FILE):  # The scorecard discloses the text to put in it.
        yield f"{name.replace('_', '-')}.txt"
    elif name == "prices":
        yield from (f"{model}={sent},{made}" for model, (sent, made) in value.items())
    elif name == "model_options":
        yield from format_model_options(value)
    elif name == "limits":
        for endpoint, limit in value.items():
            rate = f",{limit.requests_per_minute}" if limit.requests_per_minute else ""
            yield f"{endpoint}={limit.concurrency or ''}{rate}"
    elif isinstance(value, dict):
        yield from (f"{key}={text}" for key, text in value.items())
    else:
        yield from map(str, value if isinstance(value, tuple) else [value])
