"""A small memory server on the official MCP SDK. As a script it serves standard input and output."""

import json
import os
import re
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from mcp.server.fastmcp import FastMCP


def notes_server(file=None):
    """Keeps its notes in `file`, or else only while it runs."""
    server = FastMCP("notes", log_level="ERROR")
    notes = json.loads(file.read_bytes()) if file and file.exists() else []

    def keep(kept):
        notes[:] = kept
        if file:
            file.write_text(json.dumps(notes), encoding="utf-8")

    def words(text):
        return set(re.findall(r"\w+", text.lower()))

    @server.tool()
    def remember(text: str, user: str = "") -> dict:
        number = max((note["id"] for note in notes), default=0) + 1
        keep([*notes, {"id": number, "text": text, "user": user}])
        return {"id": number}

    @server.tool()
    def recall(query: str, limit: int, user: str = "") -> list[dict]:
        if query == "crash" and __name__ == "__main__":
            os.write(2, f"Out of memory, with the key {os.environ.get('NOTES_TOKEN')}.".encode())
            os._exit(3)
        if query == "refuse":
            raise ValueError("The index is locked.")
        shared = [(len(words(query) & words(note["text"])), note) for note in notes if note["user"] == user]
        return [note for count, note in sorted(shared, key=lambda pair: -pair[0]) if count][:limit]

    @server.tool()
    def erase(note: int | None = None, user: str = "") -> str:
        keep([one for one in notes if not (one["user"] == user and note in (None, one["id"]))])
        return "Erased."

    return server


@contextmanager
def serving_notes(refusal):
    """The URL of the server over streamable HTTP. `refusal(headers)` may give a status to fail with."""
    import uvicorn
    from starlette.responses import PlainTextResponse

    inner = notes_server().streamable_http_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        status = scope["type"] == "http" and refusal(headers)
        await (PlainTextResponse("No.", status) if status else inner)(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    path = os.environ.get("NOTES_FILE")
    notes_server(Path(path) if path else None).run()
