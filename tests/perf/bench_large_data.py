"""Time and memory of keyless runs on large files: python -m tests.perf.bench_large_data [s] [x10] [beam]

Each run is the real command in an empty home, so hashing and preparing the data are counted.
`s` and `x10` generate files in LongMemEval-S's shape, and x10 needs 6 GB of temporary disk space.
`beam` needs the real chat 1M/9 below MEMBENCH_TEST_DATA.
"""

import itertools
import json
import random
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from membench.benchmarks.longmemeval.loader import TYPES
from tests.conftest import SHARED
from tests.perf.timing import timed_run

# A real S history has about 48 sessions, 490 turns, 80,000 words and 7,600 distinct ones.
SESSIONS, EXCHANGES, USER_WORDS, ASSISTANT_WORDS = 49, 5, 48, 311
VOCABULARY, ZIPF_EXPONENT = 30_000, 1.2
DISTINCT_SESSIONS = 2_000
NOT_ASCII_SHARE = 0.06


def filler_sessions(dice):
    letters = "etaoinshrdlcumwfgypb"
    words = [
        "".join(dice.choices(letters, k=min(3 + rank.bit_length() // 2, 10))) for rank in range(VOCABULARY)
    ]
    weights = list(itertools.accumulate(1 / rank**ZIPF_EXPONENT for rank in range(1, VOCABULARY + 1)))

    def message(role, length):
        ending = " café." if dice.random() < NOT_ASCII_SHARE else "."
        return {
            "role": role,
            "content": " ".join(dice.choices(words, cum_weights=weights, k=length)) + ending,
        }

    exchanges = [("user", USER_WORDS), ("assistant", ASSISTANT_WORDS)] * EXCHANGES
    return [[message(*turn) for turn in exchanges] for _ in range(DISTINCT_SESSIONS)]


def record(number, fillers, dice):
    sessions = dice.sample(fillers, SESSIONS)
    ids = [f"filler_{number}_{position}" for position in range(SESSIONS)]
    at = dice.randrange(SESSIONS)
    evidence = {"role": "user", "content": f"My locker code is {number}.", "has_answer": True}
    sessions[at], ids[at] = [evidence, *sessions[at][1:]], f"answer_{number}"
    dates = [
        f"{datetime(2023, 1, 1) + timedelta(hours=number + 9 * day):%Y/%m/%d (%a) %H:%M}"
        for day in range(SESSIONS + 1)
    ]
    return {
        "question_id": f"q{number}" + "_abs" * (number % 50 < 3),
        "question_type": TYPES[number % len(TYPES)],
        "question": "What is my locker code, " + " ".join(sessions[at][2]["content"].split()[:8]) + "?",
        "answer": number,
        "question_date": dates[-1],
        "answer_session_ids": [ids[at]],
        "haystack_session_ids": ids,
        "haystack_dates": dates[:-1],
        "haystack_sessions": sessions,
    }


def write_longmemeval(path, questions):
    dice = random.Random(0)
    fillers = filler_sessions(dice)
    with path.open("w", encoding="utf-8") as file:
        for number in range(questions):
            file.write(("," if number else "[") + "\n" + json.dumps(record(number, fillers, dice)))
        file.write("\n]\n")


def measure(label, benchmark, data):
    cost, counts = timed_run("--benchmark", benchmark, "--data", data)
    print(
        f"{label}: {counts['selected']:,} questions, {counts['retrieval_scored']:,} retrieval-scored, {cost}",
        flush=True,
    )
    return cost


def measure_longmemeval(questions):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "longmemeval.json")
        write_longmemeval(path, questions)
        return measure(f"LongMemEval's shape, {path.stat().st_size / 1e6:,.0f} MB", "longmemeval", path)


def main(wanted):
    if "beam" in wanted:
        measure("BEAM 1M, chat 9", "beam", SHARED / "data/beam/chats/1M/9")
    if wanted & {"s", "x10"}:
        small = measure_longmemeval(500)
    if "x10" in wanted:
        wall, cpu, memory = (large / one for large, one in zip(measure_longmemeval(5000), small, strict=True))
        print(
            f"Ten times the questions: {wall:.1f} x the time, {cpu:.1f} x the CPU, {memory:.2f} x the memory"
        )


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"s", "x10", "beam"})
