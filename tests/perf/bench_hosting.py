"""What a process of its own costs a user's class: python -m tests.perf.bench_hosting

It runs judged LoCoMo (50 ms calls, 16 workers) with the baseline `recent`, which needs no process, and with
a user's class that returns the same turns, in turn. The target is a ratio of at most 1.1.
"""

import tempfile
from pathlib import Path

from tests.perf.bench_run import JUDGE_PROBES, LOCOMO, QUESTIONS, ROUNDS, median
from tests.perf.timing import served_model, timed
from tests.support.cli import COMMAND

RECENT = """
from membench import Hit

class Recent:
    def __init__(self):
        self.hits = []

    def load_sessions(self, sessions):
        turns = [(turn, session["date"]) for session in sessions for turn in session["turns"]]
        self.hits += [Hit(f"{t['speaker']}: {t['text']}", [t["id"]], date=date) for t, date in turns]

    def search(self, query):
        return self.hits[: -query.k - 1 : -1]
"""


def main():
    with tempfile.TemporaryDirectory() as scratch, served_model(0.05) as (environment, take_requests):
        file = Path(scratch, "recent.py")
        file.write_text(RECENT, encoding="utf-8")
        adapters = {"Built in": "recent", "Hosted": f"{file}:Recent"}
        costs = {name: [] for name in adapters}
        command = [*COMMAND, "run", "--benchmark", "locomo", "--data", LOCOMO]
        command += ["--judge-model", "gpt-4o-mini", "--no-cache", "--workers", 16, "-q"]
        for number in ROUNDS:
            for name, adapter in adapters.items():
                home = str(Path(scratch, f"{name}-{number}"))
                costs[name].append(timed([*command, "--adapter", adapter], MEMBENCH_HOME=home, **environment))
                assert len(take_requests()) == 2 * QUESTIONS + JUDGE_PROBES
    built_in, hosted = map(median, costs.values())
    print(f"Built in: {built_in}\nHosted: {hosted}\nRatio: {hosted.wall_s / built_in.wall_s:.2f}")


if __name__ == "__main__":
    main()
