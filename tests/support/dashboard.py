"""A real dashboard server, and a tab in Chromium that knows when a page has finished drawing."""

import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

import psutil

from membench.store.database import Database
from membench.ui.navigation import SECTIONS
from tests.support.cli import COMMAND

PATIENCE_S = 90
_POLL_MS = 50  # By default the browser looks at every frame, and must then draw sixty a second.
_DRAWN = """() => document.querySelector('[data-test-script-state="notRunning"] .mb-heading, '
    + '[data-test-script-state="notRunning"] .mb-notice')
    && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')"""

_UNFOLDED = "box => box.open && !box.style.height && !box.getAnimations().length"


class Dashboard:
    """`membench ui` on a home of its own. `command` is another way to start it, less the port's number."""

    def __init__(self, home, command=(*COMMAND, "ui", "--no-browser", "--port"), cwd=None, **variables):
        self.home, self.log = home, home / "server.log"
        self.db = Database(home / "membench.db")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        with self.log.open("wb") as log:
            self.process = psutil.Popen(
                [*command, str(self.port)],
                cwd=cwd or home,
                env=os.environ | {"MEMBENCH_HOME": str(home), "MEMBENCH_BACKOFF": "0.01"} | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def __enter__(self):
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.05)
        self.__exit__()
        raise AssertionError(f"The dashboard did not start:\n{self.log.read_text(encoding='utf-8')}")

    def __exit__(self, *_):
        if self.process.poll() is None:
            for process in [*self.process.children(recursive=True), self.process]:
                try:
                    process.kill()
                except psutil.NoSuchProcess:
                    continue
        self.process.wait()
        self.db.close()

    def address(self, path="", **parameters):
        return f"{self.url}/{path}" + (f"?{urlencode(parameters, doseq=True)}" if parameters else "")


def settle(page):
    """Wait until the page is drawn, and check that it did not crash."""
    page.wait_for_function(_DRAWN, polling=_POLL_MS)
    crashes = page.get_by_test_id("stException")
    assert not crashes.count(), crashes.first.inner_text()
    return page


def choose(page, label, option):
    """Pick an option of a select box or a multiselect. A late scroll or redraw can close its list."""
    from playwright.sync_api import TimeoutError as NeverCame

    box = page.get_by_role("combobox", name=label)
    for attempts_left in (2, 1, 0):
        box.click()
        box.fill(option)
        try:
            page.get_by_role("option", name=option).first.click(timeout=1000 * PATIENCE_S / 3)
            break
        except NeverCame:
            if not attempts_left:
                raise
            box.blur()
    page.keyboard.press("Tab")


def expand(page, label):
    """Open an expander. What it holds moves while it unfolds, so a click made then can miss."""
    settle(page).get_by_text(label, exact=True).click()
    box = page.locator("details").filter(has=page.get_by_text(label, exact=True))
    page.wait_for_function(_UNFOLDED, arg=box.element_handle(), polling=_POLL_MS)
    return settle(page)


def enter(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(str(text))
    field.press("Tab")


def button(scope, label):
    """An icon's name may come before the label, and a shortcut after it."""
    return scope.get_by_role("button", name=re.compile(rf"^(\w+ icon )?{re.escape(label)}\b")).first


def open_page(page, title):
    """Follow the navigation, which is much quicker than a new tab."""
    in_menu = title in SECTIONS["More"]
    if in_menu:
        page.get_by_test_id("stTopNavSection").first.click()
    page.get_by_test_id("stTopNavDropdownLink" if in_menu else "stTopNavLink").filter(has_text=title).click()
    page.wait_for_function("title => document.title.startsWith(title)", arg=title, polling=_POLL_MS)
    return settle(page)


def download(page, control):
    with page.expect_download() as pending:
        control.click()
    return Path(pending.value.path()).read_bytes()


def find_chromium():
    """The headless shell comes first: it has the same engine, and opens a tab for half the CPU time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)
