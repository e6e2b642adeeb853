"""ASGI middleware that rejects a request before storing it, if it is too large or the queue is full."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dercast.core.errors import DercastError
from dercast.server.errors import build_error_response
from dercast.server.metrics import Metrics
from dercast.server.options import Limits

UPLOAD_PATHS = ("/v1/estimate", "/v1/score", "/v1/correct")

_LINGER_SECONDS = 30


class AdmissionControl:
    """Limits uploads. Each counts from its headers to its response, which also bounds disk use."""

    def __init__(self, app: ASGIApp, limits: Limits, worker_count: int, metrics: Metrics) -> None:
        self._app, self._limits = app, limits
        self._capacity = worker_count + limits.max_queue
        self._admitted_count = 0
        metrics.capacity.set(self._capacity)
        metrics.in_progress.set_function(lambda: self._admitted_count)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in UPLOAD_PATHS:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            self._validate_size(int(headers.get("content-length", 0)))
            if not headers.get("content-type", "").lower().startswith("multipart/form-data"):
                message = "the body must be multipart/form-data with files; with curl, pass -F FIELD=@FILE"
                raise DercastError(message, code="invalid_request")
            if self._admitted_count >= self._capacity:
                message = f"the queue of {self._limits.max_queue} requests is full; retry later"
                raise DercastError(message, code="queue_full")
        except DercastError as error:
            return await build_error_response(error)(scope, receive, send)
        self._admitted_count += 1
        try:
            await self._app(scope, self._limit_body(receive), send)
        finally:
            self._admitted_count -= 1

    def _validate_size(self, byte_count: int) -> None:
        if byte_count > self._limits.max_upload_bytes:
            raise DercastError(
                f"the request is larger than the limit of {self._limits.max_upload_mb:g} MB; "
                "compress the audio, as FLAC or Opus, or split it",
                code="limit_exceeded",
            )

    def _limit_body(self, receive: Receive) -> Receive:
        """Wrap `receive` so that it raises if a chunked body is too large, or the upload stalls or stops."""
        byte_count, is_complete = 0, False

        async def receive_within_limits() -> Message:
            nonlocal byte_count, is_complete
            if is_complete:
                return await receive()
            try:
                async with asyncio.timeout(self._limits.upload_timeout):
                    message = await receive()
            except TimeoutError:
                text = f"no data arrived for {self._limits.upload_timeout:g} s; send the request again"
                raise DercastError(text, code="upload_timeout") from None
            if message["type"] == "http.disconnect":
                raise DercastError("the client disconnected during the upload", code="client_disconnected")
            byte_count += len(message.get("body", b""))
            self._validate_size(byte_count)
            is_complete = not message.get("more_body")
            return message

        return receive_within_limits


class LingeringClose:
    """After an early response, discards the rest of the request's body before the connection may close.

    Closing a socket with unread data resets it, and a client that is still uploading would lose the response.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        has_unread_body, is_deferred = True, False

        async def track_receive() -> Message:
            nonlocal has_unread_body
            message = await receive()
            has_unread_body = message.get("more_body", False)
            return message

        async def defer_completion(message: Message) -> None:
            nonlocal is_deferred
            if has_unread_body and message["type"] == "http.response.body" and not message.get("more_body"):
                message, is_deferred = {**message, "more_body": True}, True
            await send(message)

        await self._app(scope, track_receive, defer_completion)
        if is_deferred:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while has_unread_body:
                        await track_receive()
            await send({"type": "http.response.body"})
