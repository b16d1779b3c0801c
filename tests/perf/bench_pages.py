"""Times every dashboard page with 100,000 stored judgments and a real run in progress.

    python -m tests.perf.bench_pages

Pages run in this process under Streamlit's test runner, so their times are the server's, without drawing.
"""

import logging
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from membench.engine.judging.rejudge import rejudge
from membench.engine.launching import start_run
from membench.settings import load_settings
from membench.spec import JudgeSpec, RunSpec
from membench.store.database import open_database
from membench.store.runs import get_run
from tests.perf.timing import served_model
from tests.support.dashboard import Dashboard, button, find_chromium
from tests.support.pages import drawn, open_app
from tests.support.runs import CEILING, FLOOR, store_run

SYSTEMS = {f"system-{n}": 0.4 + n / 20 for n in range(6)} | {"floor": FLOOR, "ceiling": CEILING}
QUESTIONS = 12_500
RERUNS = 7
TARGET_S = 1.0
PAGES = [
    ("Launch", {}),
    ("Runs", {}),
    ("Questions", {}),
    ("Questions", {"show": "disagree", "text": "fact 1"}),
    ("Questions", {"question": "q6000"}),
    ("Scorecard", {}),
    ("Leaderboard", {}),
    ("Judge", {}),
    ("Setup", {}),
]


def clocked(action):
    wall, cpu = time.perf_counter(), time.process_time()
    result = action()
    return result, time.perf_counter() - wall, time.process_time() - cpu


def measure(heading, db, run, launch):
    """Returns the slowest rerun."""
    live = launch.wait_started()
    print(f"\n{heading}\n{'':<44}{'first':>8}{'median':>8}{'worst':>8}{'CPU':>8}")
    worst = 0.0
    try:
        for title, parameters in PAGES:
            app, first, _ = clocked(lambda: open_app(title, run=run.id, **parameters))  # noqa: B023
            _, walls, cpus = zip(*(clocked(app.run) for _ in range(RERUNS)), strict=True)
            drawn(app)
            name = " ".join([title, *(f"{key}={value}" for key, value in parameters.items())])
            figures = (first, statistics.median(walls), max(walls), statistics.median(cpus))
            print(f"{name:<44}" + "".join(f"{seconds:>8.2f}" for seconds in figures), flush=True)
            worst = max(worst, *walls)
        assert get_run(db, live).state == "running", "The run ended before the measurement did."
    finally:
        launch.cancel()
        launch.wait()
    return worst


def family_cpu():
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def first_visit():
    """In Chromium, from opening a cold server's first page to reading the demo's verdict."""
    with (
        tempfile.TemporaryDirectory() as home,
        Dashboard(Path(home)) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
        page = browser.new_page()
        page.set_default_timeout(120_000)
        cpu = family_cpu()
        _, opened, _ = clocked(lambda: (page.goto(server.url), button(page, "Start").wait_for()))
        _, ran, _ = clocked(lambda: (button(page, "Start").click(), page.locator(".mb-outcome").wait_for()))
        cpu = family_cpu() - cpu
    print(f"First visit: {opened:.1f} s to open the page, then {ran:.1f} s from Start to the verdict.")
    print(f"Browser, server and worker used {cpu:.1f} s of CPU for that.")


def main():
    logging.disable(logging.WARNING)
    if find_chromium():
        first_visit()
    with tempfile.TemporaryDirectory() as home, served_model(0.5) as (variables, _):
        os.environ.update(variables, MEMBENCH_HOME=home)
        settings = load_settings()
        db = open_database(settings.database)
        large = store_run(db, SYSTEMS, questions=QUESTIONS, cases=100)
        print(f"{db.rows('SELECT count(*) FROM verdict')[0][0]:,} judgments. Seconds:")
        other = RunSpec(
            benchmark="staleness",
            benchmark_options={"size": "400"},
            adapters=["bm25", "oracle"],
            answer_model="gpt-4o-mini",
        )
        judge = JudgeSpec(models=["gpt-4o"])
        worst = max(
            measure("The large run, while another is in progress", db, large, start_run(other, settings)),
            measure("The large run, while it is judged again", db, large, rejudge(large.id, judge, settings)),
        )
        db.close()
    print(f"\nThe slowest rerun took {worst:.2f} s; the target is under {TARGET_S:.0f} s.")
    return int(worst >= TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
