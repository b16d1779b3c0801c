"""CPU time and peak memory of drafting from large logs: python -m tests.perf.bench_logs [FORMAT ...]

Each figure is for the real `membench draft --plant 6`, on 50 MB and on 500 MB of generated logs.
It needs about 2 GB of temporary disk space.
"""

import itertools
import json
import random
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from tests.perf.timing import timed
from tests.support import logs
from tests.support.cli import COMMAND

SIZES_MB = (50, 500)
THREADS_EACH = 20
# ChatGPT's export is one person, so it is the worst case for memory.
FORMATS = {"chatgpt": logs.chatgpt, "langfuse": logs.langfuse, "messages": logs.message_lists}


def chats():
    dice = random.Random(0)
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(5_000)] + ["café"]
    words += ["the", "and", "you", "that"] * 300  # Facts are planted only in a language that is recognised.
    asked, answered = ([" ".join(dice.choices(words, k=size)) for _ in range(500)] for size in (40, 250))
    for number in itertools.count():
        texts = [f"{dice.choice(side)} {number}." for _ in range(5) for side in (asked, answered)]
        yield logs.Chat(
            f"u{number // THREADS_EACH}", f"t{number}", logs.on(0) + timedelta(hours=number), texts
        )


def up_to(megabytes, records):
    size = 0
    while size < megabytes * 10**6:
        record = next(records)
        size += len(json.dumps(record))
        yield record


def main():
    for name in sys.argv[1:] or FORMATS:
        costs = []
        for megabytes in SIZES_MB:
            with tempfile.TemporaryDirectory() as home:
                path = logs.write(Path(home, "logs.json"), up_to(megabytes, FORMATS[name](chats())))
                flags = ["--logs", path, "--output", Path(home, "draft.jsonl"), "--plant", 6, "-q"]
                costs.append(timed([*COMMAND, "draft", *flags], MEMBENCH_HOME=home))
            print(f"{name}, {megabytes} MB: {costs[-1]}", flush=True)
        print(
            f"{name}: {costs[1].cpu_s / costs[0].cpu_s:.1f} times the CPU for ten times the size", flush=True
        )


if __name__ == "__main__":
    main()
