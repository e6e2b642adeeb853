"""The service's HTTP routes."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp

from dercast.estimation.estimator import Estimator
from dercast.server import tasks
from dercast.server.access import AccessGuard
from dercast.server.admission import UPLOAD_PATHS, AdmissionControl, LingeringClose
from dercast.server.errors import ErrorBody
from dercast.server.forms import CorrectForm, EstimateForm, ScoreForm, reject_ignored_values
from dercast.server.metrics import Metrics, RequestRecorder
from dercast.server.options import Limits
from dercast.server.runner import create_base_app
from dercast.server.schemas import CorrectResponse, EstimateResponse, Health, ScoreResponse
from dercast.server.streams import create_stream_router
from dercast.server.workers import WorkerQueue
from dercast.version import __version__

_ROUTES = (*UPLOAD_PATHS, "/v1/monitor", "/healthz", "/metrics", "/openapi.json")
_FORM_LIMITS = {"max_files": 8, "max_fields": 64, "max_part_size": 1 << 20}
_ACCESS_ERRORS = {
    401: "The bearer token is missing or incorrect.",
    403: "The server has no token, and the Host or Origin header is not its own.",
}
_UPLOAD_ERRORS = {
    408: "The upload stalled.",
    413: "The request is too large, or the audio too long.",
    422: "The input is unusable.",
    500: "The server failed.",
    503: "The queue is full. Retry later.",
}


class _AsciiJsonResponse(Response):
    """Encodes as the CLI does, so that a lone surrogate in a speaker's label is escaped."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


def create_app(
    workers: WorkerQueue, estimator: Estimator, metrics: Metrics, limits: Limits, token: str | None
) -> ASGIApp:
    """`workers` run the uploads, and `estimator` runs the streams' estimates."""
    app = create_base_app(
        summary="How wrong a speaker diarization is, where and why.",
        form_limits=_FORM_LIMITS,
        generate_unique_id_function=lambda route: route.name,
    )
    # This dependency only documents the scheme: `AccessGuard` checks the token before the body is read.
    private_router = APIRouter(
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
        responses=_describe_errors(_ACCESS_ERRORS),
    )
    private_router.include_router(_create_upload_router(workers, metrics))

    @private_router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def get_metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz", responses={503: {"model": Health, "description": "The models are loading."}})
    async def get_health(response: Response) -> Health:
        """Ready once every worker has loaded the models. Needs no token."""
        is_ready = workers.is_ready
        response.status_code = 200 if is_ready else 503
        return Health(status="ready" if is_ready else "loading", version=__version__)

    app.include_router(private_router)
    app.include_router(create_stream_router(estimator, metrics, limits.max_streams, workers.worker_count))
    admitted_app = AdmissionControl(app, limits, workers.worker_count, metrics)
    guarded_app = AccessGuard(admitted_app, token, public_paths={"/healthz"})
    return LingeringClose(RequestRecorder(guarded_app, metrics, _ROUTES))


def _create_upload_router(workers: WorkerQueue, metrics: Metrics) -> APIRouter:
    router = APIRouter(
        prefix="/v1",
        dependencies=[Depends(reject_ignored_values)],
        responses=_describe_errors(_UPLOAD_ERRORS),
    )

    @router.post("/estimate", response_model=EstimateResponse)
    async def estimate(form: Annotated[EstimateForm, File()], request: Request) -> Response:
        """Estimate a hypothesis's DER without a reference, as `dercast estimate --json` does."""
        result = await workers.run_request(tasks.estimate_upload, form, request)
        metrics.record_estimate(result)
        return _AsciiJsonResponse(result)

    @router.post("/score", response_model=ScoreResponse)
    async def score(form: Annotated[ScoreForm, File()], request: Request) -> Response:
        """Score a hypothesis against a reference, as `dercast score --json` does."""
        return _AsciiJsonResponse(await workers.run_request(tasks.score_uploads, form, request))

    @router.post("/correct", response_model=CorrectResponse)
    async def correct(form: Annotated[CorrectForm, File()], request: Request) -> Response:
        """Correct a hypothesis, and return it in its own format, as `dercast correct` does."""
        return _AsciiJsonResponse(await workers.run_request(tasks.correct_upload, form, request))

    return router


def _describe_errors(descriptions: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorBody, "description": text} for status, text in descriptions.items()}
