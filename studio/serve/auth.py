"""Who may talk to the server: whoever has the token or, with none set, programs on this machine."""

import hashlib
import hmac
import re
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from studio.serve.api_errors import ApiError
from studio.serve.settings import TOKEN

_HOST = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::\d*)?")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def _hashed(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()  # Of equal length, so that not even the length is timed.


class AuthMiddleware:
    """Part of the app, so that it holds under any ASGI server and whatever address that binds."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self._token = _hashed(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            self._admit(scope)
        except ApiError as refusal:
            return await refusal.response()(scope, receive, send)
        return await self.app(scope, receive, send)

    def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(_hashed(given.strip()), self._token) and scheme.lower() == "bearer"
            if not is_right and scope["path"] != f"{scope.get('root_path', '')}/health":
                message = "Send this server's token as the API key."
                raise ApiError(401, "invalid_api_key", message, {"www-authenticate": "Bearer"})
            return
        # A web page can post to loopback, which shows in Origin, or point its own name there, which shows in Host.
        host, client = _HOST.fullmatch(headers.get("host", "")), scope.get("client")
        is_local = host and is_loopback(host[1] or host[2] or "") and (not client or is_loopback(client[0]))
        if not is_local or "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            message = (
                f"With no {TOKEN} set, this server answers only programs on its own machine, not web pages."
            )
            raise ApiError(403, "forbidden", message)
