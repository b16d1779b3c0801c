"""Staleness: tests whether a memory serves current or outdated facts. Generated, so needs no download."""

import hashlib
import json

from membench.benchmarks.protocol import (
    MOST_GENERATED,
    Benchmark,
    BenchmarkOption,
    DataRequest,
    Dataset,
    Identity,
)
from membench.benchmarks.spool import spool
from membench.benchmarks.staleness.generator import CATEGORIES, generate
from membench.benchmarks.staleness.rules import StalenessRules
from membench.errors import InputError

LICENCE = "Part of membench"
_NOTE = "Generated from model-written templates; the people and businesses are fictional."
# Named one by one, since a new field of `Question` must not make stored runs' data look changed.
_HASHED = (
    *("id", "text", "category", "gold", "evidence"),
    *("evidence_sessions", "outdated", "asked_at", "unanswerable", "details"),
)


def open_staleness(request: DataRequest) -> Dataset:
    if request.data is not None:
        raise InputError("The staleness benchmark generates its own data. Leave out --data.")
    size = _whole_number(request, "size", 1, MOST_GENERATED)
    seed = _whole_number(request, "seed", 0, 2**53)
    digest = hashlib.sha256()
    for case in generate(seed, size):
        questions = [{name: getattr(each, name) for name in _HASHED} for each in case.questions]
        digest.update(json.dumps([case.id, case.sessions, questions]).encode())
    options = {"size": str(size), "seed": str(seed)}
    identity = Identity(
        "staleness", None, None, digest.hexdigest(), False, LICENCE, options=options, notes=(_NOTE,)
    )
    return spool(request, identity, lambda: generate(seed, size))


def _whole_number(request: DataRequest, name: str, least: int, most: int) -> int:
    given = request.options[name]
    if not (given.isdecimal() and len(given) < 20 and least <= int(given) <= most):
        raise InputError(f"The option {name} must be a whole number from {least} to {most:,}, not {given!r}.")
    return int(given)


BENCHMARK = Benchmark(
    name="staleness",
    title="Staleness",
    summary="Facts change over sixteen weeks, change back or are retracted. Generated, with no download.",
    size="20 histories, 240 questions by default",
    licence=LICENCE,
    citation="membench",
    open=open_staleness,
    rules=StalenessRules(),
    categories=CATEGORIES,
    options=(
        BenchmarkOption("size", "20", "How many histories to generate. Each has 12 questions."),
        BenchmarkOption(
            "seed", "0", "The seed that the histories are generated from, which is not the run's."
        ),
    ),
)
