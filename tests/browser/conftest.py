import os

import pytest

from tests.support.dashboard import PATIENCE_S, Dashboard, find_chromium, settle

_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
    # All tabs share one renderer, which then compiles Streamlit's and Plotly's scripts only once.
    "--process-per-site",
    # A tab lives too briefly for optimised code or frequent collections to repay their CPU time.
    "--js-flags=--no-flush-bytecode --no-opt --no-maglev --single-threaded-gc"
    " --min-semi-space-size=64 --max-semi-space-size=64 --initial-old-space-size=1024",
]


# While Playwright is open, its event loop occupies this thread, and no other test could start one.
@pytest.fixture(scope="package")
def chromium():
    """One profile of the Chromium on PATH, so that its cache spares each test Streamlit's scripts."""
    from playwright.sync_api import expect, sync_playwright

    path = find_chromium()
    if path is None:
        reason = "No Chromium on PATH."
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        profile = browser.new_context(viewport={"width": 1440, "height": 1000}, reduced_motion="reduce")
        profile.set_default_timeout(1000 * PATIENCE_S)
        keeper = profile.new_page()  # A renderer ends with its last tab.
        keeper.route("**/*", lambda route: route.fulfill(body="", content_type="text/html"))
        keeper.goto("http://127.0.0.1/")
        yield profile
        browser.close()


@pytest.fixture(scope="package")
def dashboard(chromium, tmp_path_factory):
    """One server for all tests. Store runs in its `db`, and open them by id."""
    with Dashboard(tmp_path_factory.mktemp("dashboard")) as server:
        yield server


@pytest.fixture
def visit(chromium, request):
    """Open a page in a new tab. A request to anywhere but the app fails the test."""
    allowed, asked = {"data:", "blob:"}, []

    def open_tab(path="", *, server=None, **parameters):
        server = server or request.getfixturevalue("dashboard")
        allowed.add(f"{server.url}/")
        page = chromium.new_page()
        page.on("request", lambda sent: asked.append(sent.url))
        page.goto(server.address(path, **parameters))
        return settle(page)

    yield open_tab
    for page in chromium.pages[1:]:
        page.close()
    outside = [url for url in asked if not url.startswith(tuple(allowed))]
    assert not outside, f"The browser asked for {outside}"
