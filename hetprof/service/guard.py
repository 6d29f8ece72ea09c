"""What a request must pass before its body is parsed."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_PATHS = ("/health",)


class Guard:
    """ASGI middleware that checks the token, or without one the host's name, and the size of the body."""

    def __init__(self, app: ASGIApp, token: str | None, max_body: int) -> None:
        self.app = app
        self.token = token
        self.max_body = max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        refusal = self._refusal(scope)
        body = None if refusal else await self._body(receive)
        if body is None:
            await (refusal or self._too_large())(scope, receive, send)
            return
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        await self.app(scope, replay, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self.token is None:
            # A web page could otherwise reach this server, by pointing its own name at the loopback address.
            if not _names_loopback(headers.get("host", "")):
                return JSONResponse(
                    {"detail": "Without a token, the host must be localhost or a loopback address."}, 403
                )
        elif scope["path"] not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode("latin-1"), self.token.encode()):
                detail = {"detail": "Send the token in the header 'Authorization: Bearer TOKEN'."}
                return JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def _body(self, receive: Receive) -> bytes | None:
        """None if it is too large. It is counted as it comes, since a request need not state its length."""
        body = bytearray()
        while True:
            message = await receive()
            body += message.get("body", b"")
            if len(body) > self.max_body:
                return None
            if not message.get("more_body"):
                return bytes(body)

    def _too_large(self) -> JSONResponse:
        return JSONResponse({"detail": f"The body is over {self.max_body:,} bytes. Send fewer users at a time."}, 413)


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    return False
