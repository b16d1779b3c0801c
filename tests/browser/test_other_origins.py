"""A dashboard, started in either way, opens links at once and refuses other pages on loopback."""

import socket
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.conftest import ROOT
from tests.support.dashboard import Dashboard, button, choose, open_page
from tests.support.runs import store_run

pytestmark = pytest.mark.slow

# Stops and notes every socket call for another machine, so that even a failing test sends nothing out.
GUARDED = """
import runpy, sys

def guard(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"):
        address = arguments[0] if "get" in event else arguments[1]
        host = address[0] if isinstance(address, tuple) else address
        if host not in ("127.0.0.1", "localhost"):
            print("LOOK-UP", host, flush=True)
            raise OSError("refused by the test")

sys.addaudithook(guard)
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""
STARTS = {
    "membench ui": ("membench", "ui", "--no-browser", "--port"),
    "streamlit run app.py": ("streamlit", "run", "app.py", "--server.port"),
}
CONNECT = """url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => done(true);
    socket.onerror = () => done(false);
})"""


def handshake(port, origin):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(
            f"GET /_stcore/stream HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nOrigin: {origin}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
        )
        return int(connection.recv(100).split()[1])


@pytest.fixture(scope="module", params=STARTS)
def server(chromium, request, tmp_path_factory):
    command = (sys.executable, "-c", GUARDED, *STARTS[request.param])
    with Dashboard(tmp_path_factory.mktemp("cold"), command, ROOT, NO_PROXY="*", no_proxy="*") as server:
        yield server


def assert_nothing_was_looked_up(server):
    assert "LOOK-UP" not in server.log.read_text(encoding="utf-8")


def test_a_link_to_a_filtered_question_works_on_a_cold_server(server, visit):
    """It comes first, so that its request is the server's first."""
    run = store_run(
        server.db, result=lambda system, _, index: {"right": system == "alpha" or index % 10 != 3}
    )
    newer = store_run(server.db)
    page = visit("questions", server=server, run=run.id, show="disagree", question="q13")
    expect(page.locator(".mb-question h2")).to_have_text("What is fact 13?")
    expect(page.get_by_text("2 of 4")).to_be_visible()
    expect(page.get_by_role("article", name="beta")).to_contain_text("wrong")
    choose(page, "Run", newer.id)
    page.wait_for_url(server.address("questions", run=newer.id))
    page.get_by_role("link", name="Launch").first.click()
    expect(button(page, "Start")).to_be_enabled()
    open_page(page, "Setup")
    assert_nothing_was_looked_up(server)


def test_only_its_own_pages_drive_the_dashboard_and_nothing_is_looked_up(server, chromium, tmp_path):
    stream = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    (tmp_path / "page.html").write_text(f'<iframe src="{server.url}"></iframe>', encoding="utf-8")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as neighbour, chromium.browser.new_page() as page:
        threading.Thread(target=neighbour.serve_forever, args=(0.02,), daemon=True).start()
        page.goto(server.address("_stcore/health"))
        assert page.evaluate(CONNECT, stream)
        page.goto(f"http://127.0.0.1:{neighbour.server_port}/page.html")
        assert not page.evaluate(CONNECT, stream)
        assert not page.frames[1].url.startswith(server.url)
        neighbour.shutdown()

    assert handshake(server.port, server.url) == 101
    for origin in ("http://localhost:3000", "http://elsewhere.invalid", "null"):
        assert handshake(server.port, origin) == 403
        assert httpx.put(server.url, headers={"Origin": origin}, trust_env=False).status_code == 403
    assert_nothing_was_looked_up(server)
