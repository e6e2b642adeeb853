"""Who may send requests: holders of the bearer token or, without one, programs on this machine."""

import ipaddress
import re
import secrets
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dercast.core.errors import DercastError
from dercast.server.errors import build_error_response

_HOST_PATTERN = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback address. No name is resolved."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class AccessGuard:
    """ASGI middleware for HTTP requests and WebSocket handshakes.

    Without `token`, it rejects what another site's page can make a browser send: a foreign `Host` header
    (DNS rebinding) or a foreign `Origin` header (cross-site forms, `fetch` and WebSockets).

    Args:
        token: The bearer token that replaces those checks.
        public_paths: Paths that need no token.
    """

    def __init__(self, app: ASGIApp, token: str | None = None, public_paths: Collection[str] = ()) -> None:
        self._app, self._token, self._public_paths = app, token, public_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = None
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            if self._token is None:
                error = _check_local_request(headers)
            elif scope["path"] not in self._public_paths:
                error = _check_token(headers, self._token)
        await (build_error_response(error) if error else self._app)(scope, receive, send)


def _check_local_request(headers: Headers) -> DercastError | None:
    host = headers.get("host", "localhost").lower()  # HTTP/1.0 health checks omit it; browsers never do.
    match = _HOST_PATTERN.fullmatch(host)
    if not (match and is_loopback(match["ipv6"] or match["name"])):
        message = "without a token, the Host header must be localhost or a loopback address"
        return DercastError(message, code="forbidden_host")
    if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        return DercastError("requests from another origin's web page are rejected", code="forbidden_origin")
    return None


def _check_token(headers: Headers, token: str) -> DercastError | None:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secrets.compare_digest(credentials.strip().encode(), token.encode()):
        return None
    message = "the bearer token is missing or incorrect; send the header 'Authorization: Bearer TOKEN'"
    return DercastError(message, code="unauthorized")
