"""The routes of the review editor."""

import io
import wave
from typing import Annotated, Any

import numpy as np
from fastapi import Body, FastAPI, Query, Response

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.errors import DercastError
from dercast.core.turns import MAX_SECONDS
from dercast.correction.edits import parse_edit
from dercast.reports.html.document import serialize_json
from dercast.reports.html.review import render_editor, serialize_state
from dercast.reviewing.embeddings import find_split_time
from dercast.reviewing.session import ReviewSession, ReviewState
from dercast.server.access import AccessGuard
from dercast.server.runner import create_base_app

MAX_CLIP_SECONDS = 600
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Seconds = Annotated[float, Query(ge=0, le=MAX_SECONDS)]
RevisionNumber = Annotated[int, Body(embed=True)]


def create_review_app(session: ReviewSession, audio: AudioBuffer, token: str) -> FastAPI:
    """Every route requires a loopback `Host` and its own `Origin`, and all but the page require `token`."""
    app = create_base_app(openapi_url=None)
    app.add_middleware(AccessGuard, token=token, public_paths={"/"})
    app.add_middleware(AccessGuard)
    page = render_editor()

    def build_state_response(state: ReviewState) -> Response:
        return _build_response(serialize_json(serialize_state(session, state)))

    @app.get("/")
    def get_page() -> Response:
        return _build_response(page, "text/html")

    @app.get("/api/state")
    def get_state() -> Response:
        return build_state_response(session.state)

    @app.post("/api/edits")
    def add_edit(revision: RevisionNumber, edit: Annotated[dict[str, Any], Body()]) -> Response:
        if edit.get("kind") == "shift":
            raise DercastError("a review cannot shift times", code="invalid_edit")
        return build_state_response(session.add_edit(parse_edit(edit), revision))

    @app.post("/api/accept-confident")
    def accept_confident(revision: RevisionNumber) -> Response:
        return build_state_response(session.accept_confident(revision))

    @app.post("/api/undo")
    def undo_decision(revision: RevisionNumber) -> Response:
        return build_state_response(session.undo_decision(revision))

    @app.get("/api/audio")
    def get_audio(start: Seconds, end: Seconds) -> Response:
        return _build_response(encode_clip(audio, start, end), "audio/wav")

    @app.get("/api/split-time")
    def get_split_time(start: Seconds, end: Seconds) -> Response:
        time = find_split_time(session.ranker.frame_embeddings, start, end)
        return _build_response(serialize_json({"time": time}))

    return app


def encode_clip(audio: AudioBuffer, start: float, end: float) -> bytes:
    """Return the analyzed samples from `start` to `end`, in seconds, as a 16-bit WAV file."""
    if not 0 < end - start <= MAX_CLIP_SECONDS:
        message = f"`end` must be after `start`, by at most {MAX_CLIP_SECONDS} s; got {start:g} to {end:g}"
        raise DercastError(message, code="invalid_parameter", parameter="end", value=end)
    samples = audio.read(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
    # A float source, or a mix of channels, can exceed full scale.
    samples *= 32767 / max(float(np.abs(samples).max(initial=0)), 1)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
        file.writeframes(samples.round().astype(np.int16).tobytes())
    return buffer.getvalue()


def _build_response(content: str | bytes, media_type: str = "application/json") -> Response:
    return Response(content, headers=_HEADERS, media_type=media_type)
