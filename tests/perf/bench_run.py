"""What the harness adds to a run: python -m tests.perf.bench_run [help] [keyless] [50ms] [auto] [500ms] [x10]

Each figure is the median of three whole processes, in an empty home. It needs LoCoMo below
MEMBENCH_TEST_DATA.
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.conftest import SHARED
from tests.perf.timing import served_model, timed, timed_run
from tests.support.cli import COMMAND

LOCOMO = SHARED / "data/locomo/locomo10.json"
QUESTIONS = 1540
JUDGE_PROBES = 24
ROUNDS = range(3)
BARE_LOOP = """
import json, sys, openai
from concurrent.futures import ThreadPoolExecutor
client = openai.OpenAI(max_retries=0)
with open(sys.argv[1], encoding="utf-8") as file, ThreadPoolExecutor(int(sys.argv[2])) as pool:
    list(pool.map(lambda request: client.chat.completions.create(**request), json.load(file)))
"""


def median(costs):
    return sorted(costs)[len(costs) // 2]


def locomo(*arguments, data=LOCOMO, **environment):
    return timed_run("--benchmark", "locomo", "--data", data, "--k", 10, *arguments, **environment)[0]


def judged(workers, environment, data=LOCOMO):
    arguments = ("--judge-model", "gpt-4o-mini", "--no-cache", "--workers", workers)
    return locomo(*arguments, data=data, **environment)


def start_up(folder):
    print("--help:", median([timed([*COMMAND, "--help"]) for _ in ROUNDS]))


def keyless(folder):
    print("Keyless:", median([locomo() for _ in ROUNDS]))


def beside_a_bare_loop(folder):
    for workers in (16, 64):
        _beside_a_bare_loop(folder, workers)


def _beside_a_bare_loop(folder, workers):
    ours, bare, file = [], [], folder / "requests.json"
    with served_model(0.05) as (environment, take_requests):
        for _ in ROUNDS:
            ours.append(judged(workers, environment))
            file.write_text(json.dumps(take_requests()), encoding="utf-8")
            bare.append(timed([sys.executable, "-c", BARE_LOOP, file, workers], **environment))
            assert len(take_requests()) == 2 * QUESTIONS + JUDGE_PROBES
    ours, bare = median(ours), median(bare)
    print(f"50 ms, {workers} workers: {ours}, {QUESTIONS / ours.wall_s:.0f} questions/s")
    print(f"The same calls in a bare loop: {bare}; ratio {ours.wall_s / bare.wall_s:.2f}")


def chosen_workers(folder):
    """Once each. The server that queues has four slots, and gets 200 questions."""
    for slots, fixed, limit in ((None, 64, QUESTIONS), (4, 8, 200)):
        with served_model(0.05, slots) as (environment, _):
            arguments = ("--judge-model", "gpt-4o-mini", "--no-cache", "--limit", limit, "--workers")
            chosen, best = (locomo(*arguments, workers, **environment) for workers in (0, fixed))
        print(f"{slots or 'Any'} slots: {chosen}; {chosen.wall_s / best.wall_s:.2f} x {fixed} workers' time")


def slow_model(folder):
    with served_model(0.5) as (environment, _):
        cost = median([judged(64, environment) for _ in ROUNDS])
    rate = QUESTIONS / cost.wall_s
    print(f"500 ms, 64 workers: {cost}, {rate:.1f} questions/s, {rate / 64:.0%} of the ideal")


def ten_times(folder):
    cases = json.loads(LOCOMO.read_text(encoding="utf-8"))
    copies = [case | {"sample_id": f"{case['sample_id']}-{copy}"} for copy in range(10) for case in cases]
    large = folder / "locomo100.json"
    large.write_text(json.dumps(copies), encoding="utf-8")
    with served_model(0.05) as (environment, _):
        pairs = {
            "keyless": (locomo(), locomo(data=large)),
            "judged": (judged(16, environment), judged(16, environment, large)),
        }
    for name, (one, ten) in pairs.items():
        time, memory = ten.wall_s / one.wall_s, ten.peak_mb / one.peak_mb
        print(f"Ten times the questions, {name}: {ten}; {time:.1f} x the time, {memory:.2f} x the memory")


BENCHMARKS = {
    "help": start_up,
    "keyless": keyless,
    "50ms": beside_a_bare_loop,
    "auto": chosen_workers,
    "500ms": slow_model,
    "x10": ten_times,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name](Path(scratch))
