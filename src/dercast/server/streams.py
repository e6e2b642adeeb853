"""The WebSocket route of `Monitor`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel, ConfigDict

from dercast.core.errors import DercastError
from dercast.estimation.estimator import Estimator
from dercast.monitoring import Monitor
from dercast.server.forms import NonNegative
from dercast.server.metrics import Metrics

_END_MESSAGE = "end"


class MonitorQuery(BaseModel):
    """The keywords of `Monitor`, which defines the defaults."""

    model_config = ConfigDict(extra="forbid")

    sample_rate: int | None = None
    channels: int | None = None
    expect: list[str] = []
    estimate_interval: NonNegative | None = None


def create_stream_router(
    estimator: Estimator, metrics: Metrics, max_streams: int, thread_count: int
) -> APIRouter:
    """A stream keeps state between messages, so it runs on this process's threads and not on a worker."""
    router = APIRouter()
    executor = ThreadPoolExecutor(thread_count, thread_name_prefix="dercast-stream")
    open_streams: set[int] = set()
    metrics.streams.set_function(open_streams.__len__)

    @router.websocket("/v1/monitor")
    async def monitor_stream(websocket: WebSocket, query: Annotated[MonitorQuery, Query()]) -> None:
        if len(open_streams) >= max_streams:
            raise DercastError(f"{max_streams} streams are open; retry later", code="too_many_streams")
        monitor = Monitor(**query.model_dump(exclude_none=True), estimator=estimator)
        open_streams.add(id(websocket))
        try:
            with suppress(WebSocketDisconnect):
                await websocket.accept()
                try:
                    await relay_events(websocket, monitor)
                except DercastError as error:
                    await websocket.close(status.WS_1011_INTERNAL_ERROR, error.code)
        finally:
            open_streams.remove(id(websocket))

    async def relay_events(websocket: WebSocket, monitor: Monitor) -> None:
        while (message := await websocket.receive())["type"] == "websocket.receive":
            chunk = message.get("bytes")
            if chunk is None and message["text"].strip() != _END_MESSAGE:
                reason = f"expected binary 16-bit PCM, or the text {_END_MESSAGE!r}"
                return await websocket.close(status.WS_1003_UNSUPPORTED_DATA, reason)
            get_events = monitor.close if chunk is None else partial(monitor.feed, chunk)
            for event in await asyncio.wrap_future(executor.submit(get_events)):
                if event.event == "alert":
                    metrics.alerts.labels(event.cause).inc()
                await websocket.send_json(event.to_dict())
            if chunk is None:
                return await websocket.close()

    return router
