"""Sends JSON requests to one OpenAI-compatible endpoint.

It uses the OpenAI SDK's HTTP library directly: the SDK adds a second of imports, and CPU time to each call.
"""

import json
import os
import ssl
import time
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from http.cookiejar import CookieJar
from typing import Any
from urllib.parse import parse_qs, urlsplit

import httpx2

from membench import __version__
from membench.models.retries.faults import BadReply
from membench.settings import Endpoint

_CONNECT_TIMEOUT_S = 10.0
_DEADLINE = "membench_deadline"


class Transport:
    """Sends each request once, with no limit on connections: retries and limits belong to the gate.

    Each request in flight has a client to itself, since a client checks all its connections on every request.
    """

    def __init__(self, endpoint: Endpoint, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        url = urlsplit(endpoint.base_url)
        self._url, self._query = url._replace(query="").geturl().rstrip("/"), url.query
        trust_env = not endpoint.on_loopback  # A company's proxy cannot reach this machine.
        self._new_client = partial(
            httpx2.Client,
            headers=_headers(endpoint, azure="api-version" in parse_qs(url.query, keep_blank_values=True)),
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_TIMEOUT_S)),
            verify=_tls_context(trust_env, os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")),
            cookies=CookieJar(),
            follow_redirects=True,
            event_hooks={"request": [self._start_clock], "response": [_enforce_deadline]},
            trust_env=trust_env,
        )
        self._clients = [self._new_client()]
        self._idle = deque(self._clients)
        self._address = cache(self._parse_address)

    def post(self, path: str, payload: bytes) -> dict[str, Any]:
        return self._send("POST", path, payload)

    def get(self, path: str) -> dict[str, Any]:
        return self._send("GET", path, None)

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _send(self, method: str, path: str, payload: bytes | None) -> dict[str, Any]:
        try:
            client = self._idle.pop()
        except IndexError:
            self._clients.append(client := self._new_client())
        try:
            return _read(client.request(method, self._address(path), content=payload))
        finally:
            self._idle.append(client)

    def _parse_address(self, path: str) -> httpx2.URL:
        return httpx2.URL(self._url + path + (f"?{self._query}" if self._query else ""))

    def _start_clock(self, request: httpx2.Request) -> None:
        request.extensions.setdefault(_DEADLINE, time.monotonic() + self._timeout_s)


@cache
def _tls_context(trust_env: bool, *_variables: str | None) -> ssl.SSLContext:
    """Reading the certificates takes 40 ms. `_variables` choose them, so they are part of the cache's key."""
    return httpx2.create_ssl_context(trust_env=trust_env)


def _headers(endpoint: Endpoint, *, azure: bool) -> httpx2.Headers:
    """The headers that the OpenAI SDK sends, from the same environment variables."""
    key = (endpoint.api_key or "").strip()
    headers = {
        "Accept": "application/json",
        "Content-Type": "application/json",
        "User-Agent": f"membench/{__version__}",
        "Authorization": f"Bearer {key or 'none'}",
        "api-key": key if azure else None,
        "OpenAI-Organization": os.environ.get("OPENAI_ORG_ID"),
        "OpenAI-Project": os.environ.get("OPENAI_PROJECT_ID"),
    }
    merged = httpx2.Headers({name: value for name, value in headers.items() if value})
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        name, colon, value = line.partition(":")
        if colon:
            merged[name.strip()] = value.strip()
    return merged


class _UntilDeadline(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("The reply did not end in time.")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _enforce_deadline(response: httpx2.Response) -> None:
    """The client's time-out is per read, so a server that drips keep-alive bytes would never meet it."""
    extensions = response.request.extensions
    extensions["timeout"]["read"] = max(extensions[_DEADLINE] - time.monotonic(), 0.001)
    if isinstance(response.stream, httpx2.SyncByteStream):
        response.stream = _UntilDeadline(response.stream, extensions[_DEADLINE])


def _read(response: httpx2.Response) -> dict[str, Any]:
    response.raise_for_status()
    try:
        body = json.loads(response.content.decode("utf-8-sig", errors="replace"))
    except ValueError:
        raise BadReply(f"not JSON: {response.text}") from None
    if isinstance(body, list):
        return {"data": body}
    if not isinstance(body, dict):
        raise BadReply(f"not a JSON object: {response.text}")
    return body
