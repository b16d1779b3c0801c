"""Times every page and tab of the dashboard with 100,000 stored judgments and a real run in progress.

    python -m tests.perf.bench_pages [PAGE ...]

Pages run in this process under Streamlit's test runner, so their times are the server's, without drawing.
Every fold is open. Each system holds 1,000 memories of the conversation that Memories shows. The imported
scorecard has 12,500 judgments, since it is verified row by row before it is first shown.
"""

import logging
import os
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from membench.engine.judging.rejudge import rejudge
from membench.engine.launching import start_run
from membench.reports.compare.sources import import_scorecard
from membench.reports.render.exports import export_bytes
from membench.settings import load_settings
from membench.spec import JudgeSpec, RunSpec
from membench.store import listings
from membench.store.changes import ConversationChange, ListingChange, pack
from membench.store.database import open_database
from membench.store.runs import get_run
from membench.ui.loading import report_of
from membench.ui.navigation import PAGES
from tests.perf.timing import served_model
from tests.support.dashboard import Dashboard, button, find_chromium
from tests.support.pages import drawn, open_app
from tests.support.runs import CEILING, FLOOR, store_run

CONTENDERS = {f"system-{n}": 0.4 + n / 20 for n in range(6)}
QUESTIONS = 12_500
MEMORIES = 1_000
RERUNS = 7
TARGET_S = 0.5
FOLDS = ("lead", "audits", "figures", "disclosure", "verify", "speed", "official", "overrides")
REPORT_TABS = [
    {"tab": tab} for tab in ("Overview", "Monthly bill", "Why it failed", "Trade-offs", "Evidence")
]
VIEWS = {title: [{}] for title in PAGES} | {
    "Scorecard": [*REPORT_TABS, {"export": "1"}],
    "Questions": [{}, {"show": "disagree", "text": "fact 1"}, {"question": "q6000"}],
    "Memories": [{}, {"text": "turn 7"}, {"question": "q6000"}],
    "Leaderboard": [*REPORT_TABS, {"view": "imported"}],
    "Judge": [{"tab": tab} for tab in ("Verdicts", "Report card", "Your labels", "Outside answers")],
}


def clocked(action):
    wall, cpu = time.perf_counter(), time.process_time()
    result = action()
    return result, time.perf_counter() - wall, time.process_time() - cpu


def store_memories(db, run):
    turns = [
        {"id": f"D{n // 20 + 1}:{n % 20 + 1}", "speaker": "A", "role": "user", "text": f"This is turn {n}."}
        for n in range(MEMORIES)
    ]
    sessions = [
        {"id": f"D{n // 20 + 1}", "date": "2024-01-01", "turns": turns[n : n + 20]}
        for n in range(0, MEMORIES, 20)
    ]
    _, memories = pack(
        [listings.StoredMemory(f"A said: {turn['text']}", [turn["id"]], None) for turn in turns]
    )
    with db.write() as session, closing(session.connection().connection.cursor()) as cursor:
        listings.save(cursor, ConversationChange(run.id, "case-0", MEMORIES, pack(sessions)[1]))
        for name in CONTENDERS:
            listed = listings.Listed(name, "case-0", 0, MEMORIES, 7_000, 5_000, 0, 0, False)
            listings.save(cursor, ListingChange(run.id, listed._asdict(), memories))


def measure(heading, db, titles, launch, **runs):
    """Time the pages while `launch` runs, and return the slowest rerun. `runs` goes into each URL."""
    live = launch.wait_started()
    print(f"\n{heading}\n{'':<44}{'first':>8}{'median':>8}{'worst':>8}{'CPU':>8}")
    worst, views = 0.0, [(title, view) for title in titles for view in VIEWS[title]]
    try:
        for title, view in views:
            parameters = runs | view | dict.fromkeys(FOLDS, "true")
            app, first, _ = clocked(lambda: open_app(title, **parameters))  # noqa: B023
            _, walls, cpus = zip(*(clocked(app.run) for _ in range(RERUNS)), strict=True)
            drawn(app)
            assert "tab" not in view or app.session_state["tab"] == view["tab"]
            name = " ".join([title, *(f"{key}={value}" for key, value in view.items())])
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


def main(chosen):
    logging.disable(logging.WARNING)
    if find_chromium() and not chosen:
        first_visit()
    titles = chosen or list(VIEWS)
    with tempfile.TemporaryDirectory() as home, served_model(2) as (variables, _):
        os.environ.update(variables, MEMBENCH_HOME=home)
        settings = load_settings()
        db = open_database(settings.database)
        large = store_run(
            db, CONTENDERS | {"floor": FLOOR, "ceiling": CEILING}, questions=QUESTIONS, cases=100
        )
        store_memories(db, large)
        _, loading, _ = clocked(lambda: report_of(large))
        print(
            f"{db.rows('SELECT count(*) FROM verdict')[0][0]:,} judgments load in {loading:.1f} s. Seconds:"
        )
        runs = {"run": large.id}
        if "Leaderboard" in titles:  # It ranks and gates the large run with a new version of one system.
            changed = store_run(db, {"system-0": 0.7}, questions=QUESTIONS, cases=100)
            runs["runs"] = [large.id, changed.id]
            import_scorecard(db, export_bytes(report_of(changed), "json"), "changed.json")
        other = RunSpec(
            benchmark="staleness",
            benchmark_options={"size": "400"},
            adapters=["bm25", "oracle"],
            answer_model="gpt-4o-mini",
        )
        judge = JudgeSpec(models=["gpt-4o"])
        worst = max(
            measure("While another run is in progress", db, titles, start_run(other, settings), **runs),
            measure("While it is judged again", db, titles, rejudge(large.id, judge, settings), **runs),
        )
        db.close()
    print(f"\nThe slowest rerun took {worst:.2f} s; the target is under {TARGET_S} s.")
    return int(worst >= TARGET_S)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
