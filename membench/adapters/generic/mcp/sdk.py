"""Holds one session with an MCP server through the official SDK, for callers on plain threads."""

import asyncio
import tempfile
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from membench.adapters.generic.mapping.process import error_tail
from membench.adapters.generic.mapping.replies import ServiceReply
from membench.adapters.support.event_loop import wait_for
from membench.errors import CallFailed, describe

T = TypeVar("T")
Transport = Callable[[], AbstractAsyncContextManager[Any]]

_SESSION_TERMINATED = 32600  # The SDK's code for a session that the server has dropped.
_CLOSING_S = 10
_LOG_TAIL_BYTES = 8000


class Connection:
    """A connection to an MCP server, made at the first call.

    With `durable`, the memories outlive a session, so a lost connection is made again.
    """

    def __init__(self, transport: Transport, timeout_s: float, start_timeout_s: float, durable: bool) -> None:
        self._transport, self._durable = transport, durable
        self._timeout_s, self._start_timeout_s = timeout_s, start_timeout_s
        self._connecting = threading.Lock()
        self._session: _Session | None = None

    def call(self, tool: str, arguments: dict[str, Any]) -> ServiceReply:
        result = self._request(lambda client: client.call_tool(tool, arguments))
        text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if result.isError:
            raise ToolFailed(text)
        return ServiceReply(text, result.structuredContent)

    def tools(self) -> dict[str, dict[str, Any]]:
        """Return each tool's input schema, by the tool's name."""

        async def every_page(client: ClientSession) -> dict[str, dict[str, Any]]:
            schemas, cursor = {}, None
            while True:
                page = await client.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
                schemas.update({tool.name: tool.inputSchema for tool in page.tools})
                if not (cursor := page.nextCursor):
                    return schemas

        return self._request(every_page)

    def close(self) -> None:
        if session := self._session:
            wait_for(session.end())

    def _request(self, send: Callable[[ClientSession], Awaitable[T]]) -> T:
        with self._connecting:
            if self._session and self._session.lost:
                if not self._durable:
                    raise ConnectionError("It ended earlier, and kept its memories nowhere else.")
                self.close()
                self._session = None
            if self._session is None:
                self._session = wait_for(_Session.start(self._transport, self._start_timeout_s))
            session = self._session
        return wait_for(session.request(send, self._timeout_s))


class ToolFailed(Exception):
    """The server answered, and reported an error."""


class Program(Connection):
    """A server that is started here, and spoken to over standard input and output."""

    def __init__(self, arguments: list[str], env: dict[str, str], folder: Path, **options: Any) -> None:
        parameters = StdioServerParameters(
            command=arguments[0], args=arguments[1:], env=env, cwd=folder, encoding_error_handler="replace"
        )
        self._env, self._program = env, Path(arguments[0]).name
        self._log: Any = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        super().__init__(lambda: stdio_client(parameters, self._log), **options)

    def stop(self) -> None:
        with self._log:
            self.close()

    def _request(self, send: Callable[[ClientSession], Awaitable[T]]) -> T:
        try:
            return super()._request(send)
        except OSError as error:  # Which includes a lost connection and a time-out.
            self._log.seek(max(self._log.seek(0, 2) - _LOG_TAIL_BYTES, 0))
            said = error_tail(self._log.read().decode(errors="replace"), self._env)
            raise CallFailed(
                f"The MCP server {self._program} failed. {error}" + (f" It printed: {said}" if said else "")
            ) from None


def over_http(url: str, headers: dict[str, str], timeout_s: float) -> Transport:
    @asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        # Each request has its own limit, and the server's event stream may stay silent.
        timeout = httpx.Timeout(timeout_s, read=None)
        async with (
            httpx.AsyncClient(headers=headers, timeout=timeout) as client,
            streamable_http_client(url, http_client=client) as streams,
        ):
            yield streams

    return transport


class _Session:
    """One MCP session.

    It has an asyncio task of its own, since the SDK must be entered and left by one task.
    """

    def __init__(self, transport: Transport) -> None:
        self.lost = False
        self._ending = asyncio.Event()
        self._client: asyncio.Future[ClientSession] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(transport))

    @classmethod
    async def start(cls, transport: Transport, timeout_s: float) -> "_Session":
        session = cls(transport)
        try:
            await session.request(lambda client: client.initialize(), timeout_s)
        except BaseException:
            await session.end()
            raise
        return session

    async def request(self, send: Callable[[ClientSession], Awaitable[T]], timeout_s: float) -> T:
        """Send a request, and wait for its reply, the time limit or the session's end.

        The session is watched too, because a failed transport would leave the request waiting for ever.
        """

        async def sent() -> T:
            return await send(await asyncio.shield(self._client))

        task = asyncio.create_task(sent())
        await asyncio.wait((task, self._holder), timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            try:
                return task.result()
            except McpError as error:
                if error.error.code not in (types.CONNECTION_CLOSED, _SESSION_TERMINATED):
                    raise ToolFailed(error.error.message) from None
            except (anyio.ClosedResourceError, anyio.BrokenResourceError):
                pass
            except (RuntimeError, ValueError) as error:  # A reply that breaks the protocol or its schema.
                raise ToolFailed(describe(error)) from None
        elif task.cancel() and not self._holder.done():
            raise TimeoutError(f"It did not reply within {timeout_s:g} s.")
        self.lost = True
        await self.end()
        cause = self._holder.result() if self._holder.done() and not self._holder.cancelled() else None
        raise cause if isinstance(cause, OSError | httpx.HTTPError) else ConnectionError("It hung up.")

    async def end(self) -> None:
        self._ending.set()
        await asyncio.wait((self._holder,), timeout=_CLOSING_S)
        self._holder.cancel()

    async def _hold(self, transport: Transport) -> BaseException | None:
        try:
            async with transport() as streams, ClientSession(streams[0], streams[1]) as client:
                self._client.set_result(client)
                await self._ending.wait()
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            return cause
        finally:
            self.lost = True
        return None
