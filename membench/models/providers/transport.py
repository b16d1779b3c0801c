"""Sends JSON requests to one OpenAI-compatible endpoint, through the OpenAI SDK."""

import json
import os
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
    """Sends each request once, with no limit on connections: retries and limits belong to the retrier.

    Requests and replies stay raw, since the SDK's typed ones cost CPU time and not every server fits them.
    """

    def __init__(self, endpoint: Endpoint, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        url, key = urlsplit(endpoint.base_url), (endpoint.api_key or "").strip()
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        self._private = [*_headers_from_environment(), "api-key"]
        headers: dict[str, Any] = {}
        if not endpoint.takes_openai_headers:
            headers = dict.fromkeys(self._private, openai.omit) | {"Authorization": f"Bearer {key or 'none'}"}
        if key and "api-version" in query:  # An Azure deployment.
            headers["api-key"] = key
        self._sdk = openai.OpenAI(
            api_key=key or "none",
            base_url=url._replace(query="").geturl(),
            default_query=query,
            default_headers=headers,
            max_retries=0,
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_TIMEOUT_S)),
            http_client=openai.DefaultHttpxClient(
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                event_hooks={"request": [self._before_sending], "response": [_enforce_deadline]},
                trust_env=not endpoint.on_loopback,  # A company's proxy cannot reach this machine.
            ),
        )
        self._origin, self._url = self._sdk.base_url.origin, str(self._sdk.base_url).rstrip("/")
        # The SDK's headers about this machine and its own retries are of no use to the user.
        about_us = [name for name in self._sdk.default_headers if name.lower().startswith("x-stainless-")]
        self._options: openai.RequestOptions = {
            "headers": dict.fromkeys(
                [*about_us, "x-stainless-retry-count", "x-stainless-read-timeout"], openai.omit
            )
        }

    def post(self, path: str, payload: bytes) -> dict[str, Any]:
        reply = self._sdk.post(
            self._url + path, cast_to=httpx2.Response, content=payload, options=self._options
        )
        return _read(reply)

    def get(self, path: str) -> dict[str, Any]:
        return _read(self._sdk.get(self._url + path, cast_to=httpx2.Response, options=self._options))

    def close(self) -> None:
        self._sdk.close()

    def _before_sending(self, request: httpx2.Request) -> None:
        if _DEADLINE not in request.extensions:
            request.extensions[_DEADLINE] = time.monotonic() + self._timeout_s
        elif request.url.origin != self._origin:  # A redirect, on which the client drops Authorization alone.
            for name in self._private:
                request.headers.pop(name, None)


def _headers_from_environment() -> list[str]:
    """The headers that the SDK fills from `OPENAI_` variables, whichever server it calls."""
    custom = (line.partition(":")[0] for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    return ["OpenAI-Organization", "OpenAI-Project", *map(str.strip, custom)]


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
    """Limit the whole reply's time. The client limits only each read, and a server may drip bytes."""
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
