"""The bundled demo: a small model-written set in LoCoMo's shape, scored by LoCoMo's rules."""

from membench.benchmarks.bundled import bundled
from membench.benchmarks.locomo import CATEGORY_IDS, LocomoRules, spool_conversations
from membench.benchmarks.protocol import Benchmark, DataRequest, Dataset, Identity
from membench.benchmarks.reading.files import sha256_of
from membench.errors import InputError

LICENCE = "Part of membench"
_NOTE = "The demo is model-written and its people are fictional. It shows that a set-up works, nothing more."


def open_demo(request: DataRequest) -> Dataset:
    if request.data is not None:
        raise InputError("The demo brings its own data. Leave out --data, or choose another benchmark.")
    path = bundled("demo.json")
    identity = Identity("demo", None, None, sha256_of(path), pinned=False, licence=LICENCE, notes=(_NOTE,))
    return spool_conversations(request, path, identity)


BENCHMARK = Benchmark(
    name="demo",
    title="Demo",
    summary="Model-written conversations between fictional people. Bundled, so it needs no download.",
    size="4 conversations, 64 questions",
    licence=LICENCE,
    citation="membench",
    open=open_demo,
    rules=LocomoRules(),
    categories=tuple(CATEGORY_IDS),
    category_ids=CATEGORY_IDS,
    optional_categories=("adversarial",),
    smoke=True,
)
