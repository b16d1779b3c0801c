"""Pages that the test serves on loopback try to reach a real dashboard."""

import socket
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.conftest import ROOT
from tests.support.dashboard import Dashboard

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


@pytest.mark.parametrize("start", STARTS)
def test_only_its_own_pages_drive_the_dashboard_and_nothing_is_looked_up(start, visit, tmp_path):
    command = (sys.executable, "-c", GUARDED, *STARTS[start])
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        Dashboard(tmp_path, command, ROOT, NO_PROXY="*", no_proxy="*") as server,
        ThreadingHTTPServer(("127.0.0.1", 0), files) as neighbour,
    ):
        threading.Thread(target=neighbour.serve_forever, daemon=True).start()
        stream = f"ws://127.0.0.1:{server.port}/_stcore/stream"
        (tmp_path / "page.html").write_text(f'<iframe src="{server.url}"></iframe>', encoding="utf-8")
        page = visit("setup", server=server)
        assert page.evaluate(CONNECT, stream)
        other = page.context.browser.new_page()
        other.goto(f"http://127.0.0.1:{neighbour.server_port}/page.html")
        assert not other.evaluate(CONNECT, stream)
        assert not other.frames[1].url.startswith(server.url)
        other.close()
        neighbour.shutdown()

        assert handshake(server.port, server.url) == 101
        for origin in ("http://localhost:3000", "http://elsewhere.invalid", "null"):
            assert handshake(server.port, origin) == 403
            assert httpx.put(server.url, headers={"Origin": origin}, trust_env=False).status_code == 403
    assert "LOOK-UP" not in server.log.read_text(encoding="utf-8")
