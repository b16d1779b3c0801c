"""`membench serve`'s application on a loopback port, inside the test's process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from membench.integrations.serve.server import served
from membench.settings import load_settings
from membench.spec import SystemSpec


@contextmanager
def serving(spec_text="bm25"):
    """The server's URL. Its home is the folder `server` inside the test's own."""
    settings = load_settings(MEMBENCH_HOME=str(load_settings().home / "server"))
    with (
        served(SystemSpec.parse(spec_text), settings) as (app, _),
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
