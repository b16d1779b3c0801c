"""Lets only the dashboard's own pages drive it."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class OwnOriginOnly:
    """ASGI middleware that refuses requests from other origins, and forbids them to frame the dashboard.

    Streamlit's own check accepts every port of this machine, and asks an outside service for the machine's
    address before it refuses anything else. Only requests of the same origin may reach that check.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", "frame-ancestors 'self'")
            await send(message)

        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await self._app(scope, receive, send_unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("Only the dashboard's own pages may call it.", 403)(scope, receive, send)


def _is_own(headers: Headers) -> bool:
    """Accept a request with no origin, since a browser names it on any that could change something."""
    own = [f"{scheme}://{headers.get('host')}" for scheme in ("http", "https")]
    return all(origin in own for origin in headers.getlist("origin"))
