"""Start leaves Launch while the estimate is being polled for."""

import sys

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import Dashboard, button, settle
from tests.support.runs import store_run

pytestmark = pytest.mark.slow
PRESSES = 5
# The estimate never ends and the run is a stored one, so that a press costs no worker process.
SERVER = """
import runpy, time, types
from membench.engine import launching

worker = types.SimpleNamespace(
    ids=[], wait=lambda _: False, cancel=lambda: None, wait_started=lambda _: time.sleep(1) or "latest"
)
launching.estimate_run = launching.start_run = lambda *_: worker
runpy.run_module("membench", run_name="__main__", alter_sys=True)
"""
# As it is, a poll meets the switch of pages one time in seven. More polls on a slower line make it usual.
LATE_POLLS = """() => {
    const [every, send] = [window.setInterval, WebSocket.prototype.send];
    window.setInterval = (act, ms) => every(act, ms === 500 ? 100 : ms);
    WebSocket.prototype.send = function (message) {
        const copy = message.slice();
        setTimeout(() => send.call(this, copy), 200);
    };
}"""


def test_every_press_of_start_opens_the_run(visit, tmp_path):
    command = (sys.executable, "-c", SERVER, "ui", "--no-browser", "--port")
    with Dashboard(tmp_path, command, MEMBENCH_JUDGE_MODEL="gpt-4o-mini") as server:
        store_run(server.db, questions=2)
        page = visit("runs", server=server)
        errors = []
        page.on("console", lambda line: "delta path" in line.text and errors.append(line.text))
        page.evaluate(LATE_POLLS)
        for _ in range(PRESSES):
            page.get_by_test_id("stTopNavLink").filter(has_text="Launch").click()
            expect(page.get_by_text("Estimating the cost")).to_be_visible()
            button(page, "Start").click()
            expect(page.locator(".mb-run-title")).to_be_visible(timeout=20_000)
            assert "/runs?" in settle(page).url
            expect(page.locator(".mb-run-title")).to_be_visible(timeout=1_000)
        assert not errors
