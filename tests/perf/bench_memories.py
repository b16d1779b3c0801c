"""Measures how often the `unsupported` flag is right, and times the Memories page on 10,000 memories.

python -m tests.perf.bench_memories
"""

import logging
import os
import statistics
import tempfile
import time

from tests.conftest import SHARED
from tests.support.engine import database, run_here
from tests.support.inventions import extracted_facts, inventions, mem0_memories
from tests.support.listings import Notes
from tests.support.pages import drawn, open_app, text_of

MEMORIES = 10_000
VIEWS = [{}, {"page": "100"}, {"text": "paint"}, {"show": "unsupported"}, {"show": "not_held"}]


class Many(Notes):
    def load_sessions(self, sessions):
        for self.round in range(MEMORIES):
            if len(self.notes) < MEMORIES:
                super().load_sessions(sessions)
        del self.notes[MEMORIES:]

    def note(self, text):
        return f"{text[:120]} (version {self.round})"


def flags():
    facts = extracted_facts(SHARED)
    sets = {"LoCoMo's extracted facts": facts, "Mem0's memories": mem0_memories(SHARED)} | inventions(facts)
    print(f"{'Flagged':28}{'of':>6}{'with ids':>10}{'without':>10}")
    for name, its in sets.items():
        shares = (
            statistics.mean(f.flagged for f in each) for each in (its, [f._replace(sources=[]) for f in its])
        )
        print(f"{name:28}{len(its):6}" + "".join(f"{share:10.1%}" for share in shares))


def redraws():
    data = str(SHARED / "data" / "locomo" / "locomo10.json")
    run = run_here(f"{__file__}:Many", benchmark="locomo", data=data, max_cases=1)
    [(question,)] = database().rows("SELECT id FROM question LIMIT 1")
    print(f"\n{'Seconds for a rerun':32}{'median':>8}{'CPU':>8}")
    for view in [*VIEWS, {"question": question}]:
        app, times = open_app("Memories", run=run.id, **view), []
        assert f"{MEMORIES:,} memories" in text_of(app)
        for _ in range(5):
            wall, cpu = time.perf_counter(), time.process_time()
            drawn(app.run())
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        print(
            f"{view!s:32}" + "".join(f"{statistics.median(each):8.2f}" for each in zip(*times, strict=True))
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as home:
        os.environ["MEMBENCH_HOME"] = home
        flags()
        redraws()
