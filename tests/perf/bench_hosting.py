"""What a process of its own costs a user's class: python -m tests.perf.bench_hosting OLD_MEMBENCH

It runs judged LoCoMo (50 ms calls, 16 workers) with this tree and with the `membench` program of a
release that ran classes in its worker, in turn. The target is a ratio of at most 1.1.
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.conftest import ROOT
from tests.perf.bench_run import LOCOMO, QUESTIONS, ROUNDS, median
from tests.perf.timing import served_model, timed
from tests.support.cli import COMMAND


def main(old_command):
    manual = (ROOT / "docs/your-own-adapter.md").read_text(encoding="utf-8")
    commands = {"Before": [old_command], "Hosted": COMMAND}
    costs = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as scratch, served_model(0.05) as (environment, take_requests):
        file = Path(scratch, "my_memory.py")
        file.write_text(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], encoding="utf-8")
        arguments = ["run", "--benchmark", "locomo", "--data", LOCOMO, "--adapter", f"{file}:MyMemory"]
        arguments += ["--judge-model", "gpt-4o-mini", "--no-cache", "--workers", 16, "-q"]
        for number in ROUNDS:
            for name, command in commands.items():
                home = str(Path(scratch, f"{name}-{number}"))
                costs[name].append(timed([*command, *arguments], MEMBENCH_HOME=home, **environment))
                assert len(take_requests()) == 2 * QUESTIONS
    before, hosted = map(median, costs.values())
    print(f"Before: {before}\nHosted: {hosted}\nRatio: {hosted.wall_s / before.wall_s:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
