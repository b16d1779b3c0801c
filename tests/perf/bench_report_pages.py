"""Times every tab of the Scorecard, Leaderboard and Judge pages on 100,000 judgments, without a browser.

python -m tests.perf.bench_report_pages

Every fold of the Scorecard is open. The Leaderboard ranks the large run together with one of
12,500 judgments that changes before every rerun.
"""

import logging
import os
import statistics
import tempfile
import time

from membench.store.jobs import mark_running, own_job
from membench.store.runs import update_run
from membench.ui.state import database
from tests.support.pages import drawn, open_app
from tests.support.runs import store_run
from tests.ui.test_report_pages import TABS, UNFOLDED

RERUNS = 9


def measure(title, tab, live, **parameters):
    app, times = open_app(title, tab=tab, **parameters), []
    for _ in range(RERUNS):
        for name, value in UNFOLDED.items():
            app.session_state[name] = value
        update_run(database(), live.id)  # As its worker would, between any two reruns.
        wall, cpu = time.perf_counter(), time.process_time()
        drawn(app.run())
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert app.session_state["tab"] == tab
    walls, cpus = zip(*times, strict=True)
    figures = (statistics.median(walls), max(walls), statistics.median(cpus), max(cpus))
    print(f"{title:12}{tab:20}" + "".join(f"{seconds:8.2f}" for seconds in figures), flush=True)


def main():
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as home:
        os.environ["MEMBENCH_HOME"] = home
        db = database()
        large = store_run(db, {f"system-{n}": 0.4 + n / 20 for n in range(8)}, questions=12_500)
        live = store_run(db, {"newcomer": 0.7}, questions=12_500)
        print(f"{'Seconds for a rerun':32}{'median':>8}{'worst':>8}{'CPU':>8}{'worst':>8}")
        with own_job(db, live.id):
            mark_running(db, live.id)
            for title, tabs in TABS.items():
                for tab in tabs:
                    measure(title, tab, live, run=large.id)
            for tab in ("Overview", "Trade-offs"):
                measure("Leaderboard", tab, live, runs=[large.id, live.id])
        db.close()


if __name__ == "__main__":
    main()
