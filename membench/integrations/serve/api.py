"""Defines the server's three HTTP routes, their access check and their error responses."""

import hmac
import ipaddress
import logging
import re
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from membench.adapters.generic.aml import AddRequest, SearchReply, SearchRequest
from membench.adapters.support.chunking import encodable
from membench.errors import Halt, describe
from membench.integrations.serve.translation import found
from membench.integrations.serve.users import Conflict, Users
from membench.validation import explain_invalid

Body = TypeVar("Body", bound=BaseModel)
T = TypeVar("T")

BODY_LIMIT = 8 * 1024 * 1024
VALUE_LIMIT = 200_000  # About 50,000 messages. Parsed, a tiny value takes about a hundred times its bytes.
_STRING = re.compile(rb'"[^"]*"')
log = logging.getLogger(__name__)


class _Refused(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.response = JSONResponse({"error": {"code": code, "message": message}}, status)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def create_app(users: Users, key: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(_Refused)
    async def refuse(request: Request, refused: _Refused) -> JSONResponse:
        return refused.response

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/add")
    async def add(request: Request) -> dict[str, Any]:
        body = await _admitted(request, key, AddRequest)
        await attempt(lambda: users.add(body))
        return {"success": True, **body.model_dump(exclude={"messages"})}

    @app.post("/search")
    async def search(request: Request) -> dict[str, Any]:
        body = await _admitted(request, key, SearchRequest)
        hits = await attempt(lambda: users.search(body))
        return SearchReply(data=[found(hit) for hit in hits]).model_dump(exclude_none=True)

    async def attempt(work: Callable[[], T]) -> T:
        try:
            return await run_in_threadpool(work)
        except Conflict as error:
            raise _Refused(409, "conflict", str(error)) from None
        except Exception as error:
            message = encodable(users.scrub(describe(error)))
            log.error("The memory system failed: %r", message)
            raise _Refused(503 if isinstance(error, Halt) else 500, "memory_failed", message) from None

    return app


async def _admitted(request: Request, key: str | None, model: type[Body]) -> Body:
    """Check the caller, and only then read and parse the body, up to its size limit."""
    if key is None:
        # With no key, a web page open in a local browser must not get in either.
        if "origin" in request.headers or not is_loopback(request.url.hostname or ""):
            raise _Refused(403, "forbidden", "With no key set, only local programs are served.")
    elif not _bears(request, key):
        raise _Refused(401, "unauthorized", "Send the key as Bearer, Token or X-Api-Key.")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > BODY_LIMIT:
                raise _Refused(413, "too_large", f"The body may hold at most {BODY_LIMIT} bytes.")
    except ClientDisconnect:
        raise _Refused(400, "incomplete", "The connection closed before the body ended.") from None
    if _has_too_many_values(body):
        raise _Refused(
            413, "too_large", f"The body may hold at most {VALUE_LIMIT} values. Split the request."
        )
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise _Refused(422, "invalid", explain_invalid(error)[:1000]) from None


def _has_too_many_values(body: bytearray) -> bool:
    """Counts JSON's commas and opening brackets, without parsing it."""

    def separators(text: bytes | bytearray) -> int:
        return sum(map(text.count, b",[{"))

    if separators(body) <= VALUE_LIMIT:
        return False
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * VALUE_LIMIT:  # More than a quoted name and a quoted text for each.
        return True
    return separators(_STRING.sub(b"", unescaped)) > VALUE_LIMIT


def _bears(request: Request, key: str) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offered = (request.headers.get("x-api-key", ""), token if scheme.lower() in {"bearer", "token"} else "")
    return any(hmac.compare_digest(one.strip().encode("latin-1"), key.encode()) for one in offered)
