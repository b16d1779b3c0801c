"""What a durable budget adds to a run: python -m tests.perf.bench_budget

Judged LoCoMo at 64 workers with 50 ms calls, the median of three. It needs LoCoMo below MEMBENCH_TEST_DATA.
"""

from tests.perf.bench_run import ROUNDS, locomo, median
from tests.perf.timing import served_model

if __name__ == "__main__":
    judged = ("--judge-model", "gpt-4o-mini", "--no-cache", "--workers", 64)
    with served_model(0.05) as (environment, _):
        for name, cap in (("No budget", ()), ("Budget", ("--budget", 100))):
            print(f"{name}:", median([locomo(*judged, *cap, **environment) for _ in ROUNDS]))
