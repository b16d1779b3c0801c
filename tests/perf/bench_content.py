"""What the test of content adds to a keyless LoCoMo run: python -m tests.perf.bench_content

It runs `bm25` in this process, and sets the CPU time of tracing answers against that of all the rest. The
target is at most a quarter. It needs LoCoMo below MEMBENCH_TEST_DATA.
"""

import os
import tempfile
import time
from unittest.mock import patch

from membench.engine.case.trace import trace_answer
from tests.perf.bench_run import LOCOMO
from tests.support.engine import run_here


def main():
    spent = []

    def timed_trace(*arguments, **stages):
        started = time.thread_time()
        scores = trace_answer(*arguments, **stages)
        spent.append(time.thread_time() - started)
        return scores

    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, MEMBENCH_HOME=home),
        patch("membench.engine.case.reader_context.trace_answer", timed_trace),
    ):
        run_here(benchmark="locomo", data=LOCOMO)
    tracing, rest = sum(spent), time.process_time() - sum(spent)
    print(f"{len(spent):,} questions: {tracing:.2f} s on top of {rest:.2f} s of CPU ({tracing / rest:.0%}).")


if __name__ == "__main__":
    main()
