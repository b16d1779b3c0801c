"""Ingests one demo case twice with a scripted model, and counts the SDK's calls that the rerun pays for.

python -m tests.perf.bench_reuse mem0 reme graphiti

A real model may answer a miss differently, and the calls that build on that reply then miss too.
"""

import os
import sys
from tempfile import TemporaryDirectory

from membench.benchmarks.registry import open_dataset
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support.engine import MODEL, run_here
from tests.support.extraction import extracting_reply
from tests.support.model_server import ModelServer


def ingestion_calls(server, adapter, case):
    server.calls.clear()
    run_here(f"{adapter}:model={MODEL}", cases=[case], limit=1)
    return list(server.calls)


def main(*adapters):
    with TemporaryDirectory() as home, ModelServer(extracting_reply) as server:
        os.environ.update(MEMBENCH_HOME=home, OPENAI_BASE_URL=server.url, OPENAI_API_KEY=server.key)
        demo = open_dataset(RunSpec(benchmark="demo", adapters=["bm25"]), load_settings().home)
        for adapter in adapters:
            runs = [ingestion_calls(server, adapter, demo.questions[0].case) for _ in range(2)]
            for path in ("/chat/completions", "/embeddings"):
                first, again = (sum(call.path.endswith(path) for call in calls) for calls in runs)
                print(f"{adapter:9} {path:18} first run {first:4}  rerun {again:4}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
