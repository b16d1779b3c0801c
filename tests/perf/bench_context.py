"""Compares the CPU time of a keyless LoCoMo run with equal context and with `--k 10`. The aim is 1.5 times.

python -m tests.perf.bench_context LOCOMO_FILE [ROUNDS]
"""

import sys
from statistics import median

from tests.perf.timing import timed_run


def main(data, rounds=15):
    def cpu_s(*flags):
        return timed_run("--benchmark", "locomo", "--data", data, *flags)[0].cpu_s

    # Each ratio is of two runs in a row, since a shared machine's speed drifts.
    pairs = [(cpu_s("--k", 10), cpu_s()) for _ in range(int(rounds))]
    at_k, filled = map(median, zip(*pairs, strict=True))
    ratios = sorted(larger / smaller for smaller, larger in pairs)
    print(f"--k 10: {at_k:.1f} s of CPU. Equal context: {filled:.1f} s.")
    print(f"The median ratio is {median(ratios):.2f}, of {ratios[0]:.2f} to {ratios[-1]:.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
