"""Prometheus metrics. No label's value comes from a request, so the number of series is bounded."""

import time
from collections.abc import Collection, Mapping
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dercast.estimation.results import CAUSES, Status

_SECONDS_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
_DER_BUCKETS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        shared: dict[str, Any] = {"namespace": "dercast", "registry": self.registry}
        self.requests = Counter("requests", "HTTP responses.", ["route", "status"], **shared)
        self.latency = Histogram(
            "request_duration_seconds", "Time to the response.", ["route"], buckets=_SECONDS_BUCKETS, **shared
        )
        self.in_progress = Gauge("requests_in_progress", "Requests uploading, queued or running.", **shared)
        self.capacity = Gauge("request_capacity", "The limit of requests in progress.", **shared)
        self.queue_length = Gauge("queue_length", "Requests that are waiting for a worker.", **shared)
        self.queue_wait = Histogram(
            "queue_wait_seconds", "Time spent waiting for a worker.", buckets=_SECONDS_BUCKETS, **shared
        )
        self.streams = Gauge("monitor_streams", "Open monitor streams.", **shared)
        self.alerts = Counter("monitor_alerts", "Alerts on monitor streams.", ["cause"], **shared)
        self._estimates = Counter("estimates", "Estimates returned.", ["status"], **shared)
        self._der = Histogram("estimated_der", "Estimated DER.", buckets=_DER_BUCKETS, **shared)
        self._advice = Counter("advice", "Estimates with advice of this cause.", ["cause"], **shared)
        self._audio_seconds = Counter("audio_seconds", "Duration of the estimated audio.", **shared)
        # `rate` and `increase` miss the first event of a series that does not start at zero.
        for cause in CAUSES:
            self._advice.labels(cause)
            self.alerts.labels(cause)
        for status in set(get_args(Status)) - {"error"}:
            self._estimates.labels(status)

    def record_estimate(self, estimate: Mapping[str, Any]) -> None:
        self._estimates.labels(estimate["status"]).inc()
        self._audio_seconds.inc(estimate["duration"] or 0)
        if estimate["der"] is not None:
            self._der.observe(estimate["der"])
        for cause in {advice["cause"] for advice in estimate["advice"] or ()}:
            self._advice.labels(cause).inc()


class RequestRecorder:
    """ASGI middleware that counts and times responses. A path outside `routes` is labeled "other"."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope["path"] if scope["path"] in self._routes else "other"
        start_time = time.perf_counter()

        async def record_response(message: Message) -> None:
            if message["type"].endswith("http.response.start"):
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.latency.labels(route).observe(time.perf_counter() - start_time)
            await send(message)

        await self._app(scope, receive, record_response)
