"""How often a system at a tenth of the price is picked: python -m tests.perf.bench_picks

`docs/brief.md` quotes it.
"""

import tempfile
from pathlib import Path

from membench.store.database import Database
from tests.support.picks import SAMPLES, pick_rate

TRIALS = 1000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        db = Database(Path(home) / "membench.db")
        for name, independence in (("Equal systems differ on 15%", 0.36), ("On 42%, as by chance", 1)):
            for questions in SAMPLES:
                worse, equal = (
                    pick_rate(db, questions, behind=behind, trials=TRIALS, independence=independence)
                    for behind in (0.1, 0)
                )
                print(f"{name}, {questions:,} questions: 10 points worse {worse:.1%}, equal {equal:.1%}")
