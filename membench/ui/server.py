"""Serves the dashboard: on loopback only, with no usage statistics and no prompts."""

import socket
import threading
import time
import webbrowser
from pathlib import Path

from membench.errors import InputError
from membench.settings import load_settings

_PACKAGE = Path(__file__).resolve().parents[1]
_HOST = "127.0.0.1"
_PORTS = range(8501, 8601)
# Given as flags, since an installed package brings no config file. `.streamlit/config.toml` repeats them.
OPTIONS: dict[str, str | int | list[str]] = {
    "server.address": _HOST,
    "server.allowedHosts": [_HOST, "localhost"],
    "server.headless": True,
    "server.showEmailPrompt": False,
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "type",
    "client.showErrorLinks": "false",
    "client.toolbarMode": "viewer",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # Otherwise each refresh of a live run pays for a full collection.
    "theme.baseFontSize": 15,
    "theme.baseRadius": "8px",
    "theme.paddingTop": "1rem",
    "theme.paddingBottom": "4rem",
    "theme.showWidgetBorder": True,
    "theme.light.primaryColor": "#5b5bd6",
    "theme.light.backgroundColor": "#fbfbfd",
    "theme.light.secondaryBackgroundColor": "#f3f4f8",
    "theme.light.textColor": "#1b1e28",
    "theme.light.borderColor": "#e1e4ec",
    "theme.dark.primaryColor": "#6e6ade",
    "theme.dark.backgroundColor": "#111319",
    "theme.dark.secondaryBackgroundColor": "#20242f",
    "theme.dark.textColor": "#e9ebf2",
    "theme.dark.borderColor": "#2c303d",
}


def app_script() -> Path:
    """Return the path of `app.py`, which is inside the package in a wheel and beside it in a checkout."""
    bundled = _PACKAGE / "_app" / "app.py"
    return bundled if bundled.exists() else _PACKAGE.parent / "app.py"


def page_script() -> Path:
    """Return the script that Streamlit runs for each page view."""
    return _PACKAGE / "_launch" / "main.py"


def serve(port: int | None, *, open_browser: bool) -> None:
    from streamlit.web import cli

    from membench.store.database import open_database

    open_database(load_settings().database)  # So that a damaged database is named in the terminal.
    port = _free_port(port)
    if open_browser:
        threading.Thread(target=_open_when_ready, args=(port,), daemon=True).start()
    flags = [
        f"--{name}={str(each).lower() if isinstance(each, bool) else each}"
        for name, value in OPTIONS.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    script = str(app_script())
    cli.main(["run", script, f"--server.port={port}", *flags], prog_name="streamlit", standalone_mode=False)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _PORTS:
        try:
            socket.create_server((_HOST, port)).close()
        except OSError:
            continue
        return port
    raise InputError(f"Port {wanted or _PORTS[0]} is in use. Choose another with --port.")


def _open_when_ready(port: int) -> None:
    while not _is_listening(port):
        time.sleep(0.1)
    webbrowser.open(f"http://{_HOST}:{port}")
