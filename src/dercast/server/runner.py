"""Create a FastAPI application, and run it on uvicorn."""

import os
import socket
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from dercast.core.errors import DercastError
from dercast.server.errors import install_error_handlers
from dercast.version import __version__

_MAX_PORT = 65_535
_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 75
"""Longer than the usual 60 s of a load balancer, which would otherwise reuse a closing connection."""


def create_base_app(**options: Any) -> FastAPI:
    """Return an application with JSON errors, no telemetry, and no pages that load scripts from a CDN."""
    app = FastAPI(
        title="dercast",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        **options,
    )
    install_error_handlers(app)
    return app


def open_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket. `port=0` selects a free port."""
    if not 0 <= port <= _MAX_PORT:
        message = f"`port` must be in [0, {_MAX_PORT}], got {port}"
        raise DercastError(message, code="invalid_parameter", parameter="port", value=port)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        message = f"cannot listen on {host}, port {port}: {cause}; pass another `port` or address"
        raise DercastError(message, code="address_unavailable", parameter="port", value=port) from error
    # Connections inherit this. Without it, a response's body waits 40 ms for the headers' acknowledgment.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    """`run([listener])` returns after SIGINT, SIGTERM or `should_exit = True`, once requests have finished.

    Args:
        shutdown_timeout: Seconds after which unfinished requests are cancelled; by default, never.
    """

    def __init__(self, app: ASGIApp, shutdown_timeout: int | None = None) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            ws_per_message_deflate=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=shutdown_timeout,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Generator[None]:
        """Unlike uvicorn, do not raise the signal again: a requested shutdown is a success."""
        with super().capture_signals():
            yield
            self._captured_signals.clear()
