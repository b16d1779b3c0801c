"""Compares the CPU time of a keyless LoCoMo run with equal context and with `--k 10`. The aim is 1.5 times.

python -m tests.perf.bench_context LOCOMO_FILE [ROUNDS]
"""

import sys

from tests.perf.timing import timed_run


def main(data, rounds=7):
    def cpu_s(*flags):
        return timed_run("--benchmark", "locomo", "--data", data, *flags)[0].cpu_s

    at_k, filled = map(min, zip(*((cpu_s("--k", 10), cpu_s()) for _ in range(int(rounds))), strict=True))
    print(f"--k 10: {at_k:.1f} s of CPU. Equal context: {filled:.1f} s, {filled / at_k:.2f} times as much.")


if __name__ == "__main__":
    main(*sys.argv[1:])
