"""Meters and caps an SDK's own model calls, as an OpenAI-compatible server on loopback."""

import base64
import json
import logging
import os
import secrets
import socketserver
import struct
import threading
import urllib.request
import weakref
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from typing import Any

from membench.errors import CallFailed, MembenchError
from membench.models.client import Client
from membench.models.providers.protocol import Json
from membench.settings import Endpoint

log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_SHUTDOWN_POLL_S = 0.05
# Neither 429 nor 5xx, which SDKs retry: the retrier has already made every attempt worth making.
_FAILED = 424


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__((_HOST, 0), _Handler)
        self.clients: weakref.WeakValueDictionary[str, Client] = weakref.WeakValueDictionary()
        _bypass_web_proxies()
        threading.Thread(
            target=self.serve_forever, args=(_SHUTDOWN_POLL_S,), name="proxy", daemon=True
        ).start()

    def register(self, client: Client) -> Endpoint:
        """Return an endpoint whose key books calls to `client`, for as long as that client exists."""
        token = f"membench-{secrets.token_urlsafe(24)}"
        self.clients[token] = client
        return Endpoint(f"http://{_HOST}:{self.server_address[1]}/v1", token)

    def close(self) -> None:
        self.clients.clear()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A request to the model proxy broke off.", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if client := self._client():
            if self._route() != "/models":
                return self._refuse(404, f"The model proxy has no {self._route()}.")
            names = [client.default_model] if client.default_model else []
            models = [{"id": name, "object": "model", "created": 0, "owned_by": "membench"} for name in names]
            self._send_json(200, {"object": "list", "data": models})
        return None

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        payload = self.rfile.read(int(length)) if length.isdecimal() else b""
        self.close_connection |= not length.isdecimal()
        client = self._client()
        if client is None:
            return
        try:
            with client.recording_failures():
                request = _request(self._route(), payload)
            if self._route() == "/embeddings":
                self._send_json(200, _embeddings(client, request))
            else:
                self._chat(client, request)
        except MembenchError as error:
            log.warning("A memory system's own model call failed: %s", error)
            self._refuse(_FAILED, str(error))

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each on the terminal."""

    def _chat(self, client: Client, request: Json) -> None:
        streamed, options = request.pop("stream", False), request.pop("stream_options", None)
        body = client.forward_chat(request)
        if not streamed:
            return self._send_json(200, body)
        with_usage = isinstance(options, dict) and bool(options.get("include_usage"))
        events = [*map(json.dumps, _chunks(body, with_usage=with_usage)), "[DONE]"]
        return self._send(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def _route(self) -> str:
        return self.path.partition("?")[0].removeprefix("/v1").replace("//", "/").rstrip("/")

    def _client(self) -> Client | None:
        client = self.server.clients.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if client is None:
            self._refuse(401, "This key is not one that the model proxy gave out, or its case has ended.")
        return client

    def _refuse(self, status: int, message: str) -> None:
        self._send_json(status, {"error": {"message": message, "type": "membench_error", "code": None}})

    def _send_json(self, status: int, body: Json) -> None:
        self._send(status, "application/json", json.dumps(body))

    def _send(self, status: int, content_type: str, text: str) -> None:
        payload = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(payload)


def _request(route: str, payload: bytes) -> Json:
    if route not in {"/chat/completions", "/embeddings"}:
        raise CallFailed(f"The model proxy serves /chat/completions and /embeddings, but not {route}.")
    try:
        request = json.loads(payload)
    except ValueError:
        request = None
    if not isinstance(request, dict) or not isinstance(request.get("model"), str):
        raise CallFailed("A request must be a JSON object that names a model, sent with a Content-Length.")
    return {name: value for name, value in request.items() if value is not None}


def _embeddings(client: Client, request: Json) -> Json:
    """Forward an embedding request. The server is always asked for floats, as some lack base64."""
    packed = request.pop("encoding_format", None) == "base64"
    given = request.get("input")
    several = isinstance(given, list) and not any(isinstance(item, int) for item in given)
    exchange = client.forward_embedding({**request, "input": given if several else [given]})
    data = [
        {"object": "embedding", "index": index, "embedding": _base64(vector) if packed else vector}
        for index, vector in enumerate(exchange.result)
    ]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), exchange.charge.input_tokens)
    return {"object": "list", "model": request["model"], "data": data, "usage": usage}


def _base64(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _chunks(body: Json, *, with_usage: bool) -> Iterator[Json]:
    """Split a whole completion into the chunks of a streamed one."""
    head = {**body, "object": "chat.completion.chunk", "usage": None}
    for index, choice in enumerate(body["choices"]):
        delta = {"role": "assistant", **(choice.get("message") or {})}
        if delta.get("tool_calls"):
            delta["tool_calls"] = [{**tool, "index": place} for place, tool in enumerate(delta["tool_calls"])]
        finish = choice.get("finish_reason") or "stop"
        yield {**head, "choices": [{"index": index, "delta": delta, "finish_reason": None}]}
        yield {**head, "choices": [{"index": index, "delta": {}, "finish_reason": finish}]}
    if with_usage and body.get("usage"):
        yield {**head, "choices": [], "usage": body["usage"]}


def _bypass_web_proxies() -> None:
    """Exempt loopback from HTTP_PROXY, since a web proxy cannot reach this machine's ports."""
    proxies = urllib.request.getproxies_environment()
    exempt = [host.strip() for host in proxies.get("no", "").split(",") if host.strip()]
    if proxies.keys() & {"http", "all"} and not {_HOST, "*"} & set(exempt):
        os.environ.update(dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join([*exempt, _HOST])))
