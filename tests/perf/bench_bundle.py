"""Times exporting and importing a bundle: python -m tests.perf.bench_bundle [ROWS [--text]]

With --text, every row has hits, a context and a trace of its own, for 2,000 tokens of context.
"""

import random
import sys
import tempfile
from pathlib import Path

from membench.store.changes import pack
from membench.store.database import Database
from tests.perf.bench_scorecard import measure
from tests.support.runs import store_run


def add_text(db, run_id):
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 8))) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    turns = [" ".join(chance.choices(words, weights, k=65)) for _ in range(5000)]
    plain = {"score": 0.5, "date": "2024-01-01", "gold": False, "cut": None, "shortened": False}
    with db.write() as session:
        cursor = session.connection().connection.cursor()
        for (row,) in db.rows("SELECT rowid FROM result"):
            texts = chance.sample(turns, 20)
            hits = [{"text": text, "source_ids": [f"D1:{at}"], **plain} for at, text in enumerate(texts)]
            trace = {"prompt_parts": ["Context:", f"Question {row}"], "reply": "value", "steps": []}
            blobs = [pack(each) for each in (hits, "\n".join(texts), trace)]
            cursor.executemany("INSERT INTO blob VALUES (?, ?, ?)", [(run_id, *blob) for blob in blobs])
            update = "UPDATE result SET hits_key = ?, context_key = ?, trace_key = ? WHERE rowid = ?"
            cursor.execute(update, [*(key for key, _ in blobs), row])


def main(rows, with_text):
    with tempfile.TemporaryDirectory() as folder:
        home, bundle = Path(folder, "first"), Path(folder, "run.membench")
        db = Database(home / "membench.db")
        run = store_run(db, {f"system-{n}": 0.6 for n in range(10)}, questions=rows // 10, cases=100)
        if with_text:
            add_text(db, run.id)
        db.close()
        print(f"{rows:,} rows, export:", measure(str(home), "export", run.id, "--output", bundle), flush=True)
        print(f"{bundle.stat().st_size / 1e6:.0f} MB, import:", measure(f"{folder}/second", "import", bundle))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000, "--text" in sys.argv)
