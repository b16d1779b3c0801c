"""Compares each system's estimated ingestion cost with the metered one, on LoCoMo's conv-30.

python -m tests.perf.bench_estimate mem0 reme graphiti
"""

import os
import sys
from tempfile import TemporaryDirectory

from membench.engine.planning.estimate import estimate
from membench.jobs.context import JobContext
from membench.settings import load_settings
from tests.perf.bench_run import LOCOMO
from tests.support.engine import MODEL, card_of, run_here
from tests.support.extraction import extracting_reply, thorough_reply
from tests.support.model_server import ModelServer


def compare(adapters, reply):
    with TemporaryDirectory() as home, ModelServer(reply) as server:
        os.environ.update(MEMBENCH_HOME=home, OPENAI_BASE_URL=server.url, OPENAI_API_KEY=server.key)
        for adapter in adapters:
            server.calls.clear()
            data = {"benchmark": "locomo", "data": str(LOCOMO), "cases": ["conv-30"], "limit": 1}
            run = run_here(f"{adapter}:model={MODEL}", **data)
            lines = estimate(JobContext(), load_settings(), run.spec).lines
            estimated = sum(line.cost_usd for line in lines if line.phase == "ingest")
            metered = card_of(run).systems[0].cost_usd
            costs = f"metered ${metered:.4f}, estimated ${estimated:.4f}: {estimated / metered:.2f} x"
            print(f"{adapter:9} {len(server.calls):5} calls, {costs}", flush=True)


if __name__ == "__main__":
    compare(sys.argv[1:], thorough_reply)
    if "reme" in sys.argv:
        print("With a model that skips ReMe's look-ups and tagging:")
        compare(["reme"], extracting_reply)
