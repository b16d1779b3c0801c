"""Sends JSON requests to one OpenAI-compatible endpoint, through the SDK's cheapest path."""

import json
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from membench.models.retries.faults import BadReply
from membench.settings import Endpoint

_CONNECT_TIMEOUT_S = 10.0
_DEADLINE = "membench_deadline"


class Transport:
    """Sends each request once, with no limit on connections: retries and limits belong to the gate."""

    def __init__(self, endpoint: Endpoint, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        url = urlsplit(endpoint.base_url)
        key, query = (endpoint.api_key or "").strip(), dict(parse_qsl(url.query, keep_blank_values=True))
        self._client = openai.OpenAI(
            base_url=url._replace(query="").geturl(),
            default_query=query,
            api_key=key or "none",  # The SDK insists on one.
            default_headers={"api-key": key} if key and "api-version" in query else None,  # For Azure.
            max_retries=0,
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_TIMEOUT_S)),
            http_client=openai.DefaultHttpxClient(
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                event_hooks={"request": [self._start_clock], "response": [_enforce_deadline]},
                trust_env=not endpoint.on_loopback,  # A company's proxy cannot reach this machine.
            ),
        )

    def post(self, path: str, payload: bytes) -> dict[str, Any]:
        return _read(self._client.post(path, cast_to=httpx2.Response, content=payload))

    def get(self, path: str) -> dict[str, Any]:
        return _read(self._client.get(path, cast_to=httpx2.Response))

    def close(self) -> None:
        self._client.close()

    def _start_clock(self, request: httpx2.Request) -> None:
        request.extensions.setdefault(_DEADLINE, time.monotonic() + self._timeout_s)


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
    try:
        body = json.loads(response.content.decode("utf-8-sig", errors="replace"))
    except ValueError:
        raise BadReply(f"not JSON: {response.text}") from None
    if isinstance(body, list):
        return {"data": body}
    if not isinstance(body, dict):
        raise BadReply(f"not a JSON object: {response.text}")
    return body
