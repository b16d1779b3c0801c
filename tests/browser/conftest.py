import os
import shutil

import pytest

from tests.support.dashboard import PATIENCE_S, Dashboard, settle


@pytest.fixture(scope="session")
def chromium():
    """The Chromium on PATH, since Playwright's own is a download."""
    from playwright.sync_api import expect, sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        reason = "No Chromium on PATH."
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def dashboard(chromium, tmp_path_factory):
    """One server for all tests. Store runs in its `db`, and open them by id."""
    with Dashboard(tmp_path_factory.mktemp("dashboard")) as server:
        yield server


@pytest.fixture
def visit(chromium, request):
    """Open a page in a new tab. A request to anywhere but the app is blocked, and fails the test."""
    servers, outside = set(), []
    context = chromium.new_context(viewport={"width": 1440, "height": 1000})
    context.set_default_timeout(1000 * PATIENCE_S)

    def block(route):
        outside.append(route.request.url)
        route.abort()

    context.route(lambda url: not url.startswith(tuple(f"{each.url}/" for each in servers)), block)

    def open_tab(path="", *, server=None, **parameters):
        server = server or request.getfixturevalue("dashboard")
        servers.add(server)
        page = context.new_page()
        page.goto(server.address(path, **parameters))
        return settle(page)

    yield open_tab
    context.close()
    assert not outside, f"The browser asked for {outside}"
