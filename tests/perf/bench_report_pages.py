"""Times every tab of the Scorecard, Leaderboard and Judge pages on 100,000 judgments, without a browser.

python -m tests.perf.bench_report_pages
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from streamlit.testing.v1 import AppTest

from membench.store.runs import mark_running, own_run, update_run
from membench.ui.server import app_script
from membench.ui.state import database
from tests.support.runs import store_run

RERUNS = 5
SCORECARD_TABS = (
    *("Overview", "Why it failed", "Is the lead real?", "Trade-offs"),
    *("All figures", "Disclosure", "Export", "Verify and repeat"),
)
JUDGE_TABS = ("Passes", "Report card", "Blind review", "Overrides", "Outside answers", "Official verdicts")


def measure(page, tab, live, **parameters):
    app = AppTest.from_file(app_script(), default_timeout=300).switch_page(str(Path("pages", f"{page}.py")))
    times = []
    for _ in range(1 + RERUNS):
        update_run(database(), live.id)  # As its worker would, between any two reruns.
        app.query_params = parameters | {"tab": tab}
        wall, cpu = time.perf_counter(), time.process_time()
        app.run()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert not app.exception, app.exception
        assert app.session_state["tab"] == tab
    (first_wall, first_cpu), *reruns = times
    wall, cpu = map(statistics.median, zip(*reruns, strict=True))
    print(f"{page:12}{tab:20}{first_wall:7.2f}{first_cpu:7.2f}{wall:9.2f}{cpu:7.2f}", flush=True)


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["MEMBENCH_HOME"] = home
        db = database()
        large = store_run(db, {f"system-{n}": 0.4 + n / 20 for n in range(8)}, questions=12_500)
        live = store_run(db, {"newcomer": 0.7}, questions=12_500)
        print(f"{'Seconds':32}{'first':>7}{'CPU':>7}{'rerun':>9}{'CPU':>7}")
        with own_run(db, live.id):
            mark_running(db, live.id)
            for tab in SCORECARD_TABS:
                measure("scorecard", tab, live, run=large.id)
            for tab in JUDGE_TABS:
                measure("judge", tab, live, run=large.id)
            measure("leaderboard", "Overview", live, runs=[large.id, live.id])
        for tab in ("Overview", "Trade-offs"):
            measure("leaderboard", tab, store_run(db), runs=[large.id, live.id])
        db.close()


if __name__ == "__main__":
    main()
