"""Correct a hypothesis's speakers by ear, in an editor in the browser."""

import logging
import os
import secrets
import socket
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from dercast.audio import AudioSource, Track
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.correction.edits import apply_edits
from dercast.correction.outputs import check_extension
from dercast.datasets.matching import format_id_list, match_ids
from dercast.datasets.recordings import DEFAULT_RECORDING_ID
from dercast.estimation.estimator import Estimator
from dercast.execution.checkpoint.result_file import acquire_lock
from dercast.execution.estimation_job import ModelOptions
from dercast.execution.options import ExecutionOptions
from dercast.formats.registry import TimeUnit
from dercast.formats.rewriting import open_document
from dercast.reviewing.session import ReviewSession
from dercast.reviewing.store import ReviewStore
from dercast.server.review_app import create_review_app
from dercast.server.review_link import publish_link
from dercast.server.runner import Server, get_url, open_listener
from dercast.utils.output_files import OutputGuard

logger = logging.getLogger("dercast")

MAX_SPEAKERS = 500


def review(
    audio: AudioSource,
    hypothesis: StrPath,
    output: StrPath,
    *,
    port: int = 0,
    browser: bool = True,
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
    model: StrPath | Estimator = "default",
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
) -> Turns:
    """Serve the editor on 127.0.0.1 and print its link. After an interrupt, return the corrected turns.

    Args:
        audio: One recording.
        hypothesis: A file, which is never changed.
        output: The corrected copy, in the format of `hypothesis`. Each decision is saved to it and to
            `<output>.review.json`, from which the same call resumes.
        port: By default, a free port.
        browser: Whether to open the link in the default browser.
        overwrite: Whether to replace an `output` that was edited or that is not this review's.

    `estimate_many` documents the other arguments.

    Raises:
        DercastError: If an input or argument cannot be used, or another review is writing to `output`.
    """
    document = open_document(hypothesis, format=format, time_unit=time_unit)
    check_extension(output, hypothesis)
    recording_id = Path(audio).stem if isinstance(audio, str | os.PathLike) else DEFAULT_RECORDING_ID
    hypothesis_id = _match_recording(recording_id, document.ids, hypothesis)
    runtime = ExecutionOptions(networks, device, jobs).limit_for_single_recording().load_runtime()
    estimator = ModelOptions(model, features=False).load_estimator(runtime)
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener("127.0.0.1", port))
        analysis = estimator.analyse(audio, sample_rate=sample_rate, channel=channel, track=track)
        stack.enter_context(analysis.audio)
        source = document.select(hypothesis_id, duration=analysis.duration)
        _validate_turns(source.turns, hypothesis)
        store = ReviewStore(
            source, Path(output), OutputGuard([audio, hypothesis, model], overwrite=overwrite)
        )
        stack.enter_context(acquire_lock(Path(output)))
        decisions = store.load_decisions()
        if decisions:  # Reports an output that was edited since, before the slow analysis.
            store.restore_output(decisions)
            logger.info("Resuming from %s; decisions so far: %d.", store.log_path, len(decisions))
        estimate = estimator.judge(
            analysis,
            source.turns,
            id=recording_id,
            hypothesis=Path(hypothesis).stem,
            hypothesis_id=hypothesis_id if source.turns.has_explicit_id else None,
        )
        if estimate.status != "ok":
            raise DercastError(f"{analysis.audio.name}: {estimate.message}", code="invalid_audio")
        if not estimate.turns:
            message = f"`model` {estimate.model} gives no risks for turns; omit it"
            raise DercastError(message, code="invalid_parameter", parameter="model", value=model)
        session = ReviewSession(store, decisions, estimate, analysis.frame_embeddings)
        if not decisions:
            store.save_decisions(decisions)
        stack.callback(store.flush)
        token = secrets.token_urlsafe(32)
        server = Server(create_review_app(session, analysis.audio, token), shutdown_timeout=10)
        logger.info("The editor is at this private link. Each decision is saved at once; Ctrl+C stops.")
        with server.capture_signals(), publish_link(f"{get_url(listener)}/#{token}", open_browser=browser):
            _serve_until_interrupted(server, listener)
    if store.error:
        raise store.error
    logger.info("Saved to %s; decisions: %d. The same command resumes.", output, len(session.state.decisions))
    return apply_edits(source.turns, chain.from_iterable(session.state.decisions), source.words).to_turns()


def _serve_until_interrupted(server: Server, listener: socket.socket) -> None:
    """Serve on another thread, because in a notebook this one already runs an event loop."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(server.run, [listener])
        while not wait([future], timeout=0.2).done:  # On Windows, a signal does not interrupt a wait.
            pass
        future.result()


def _match_recording(recording_id: str, hypothesis_ids: Collection[str], hypothesis: StrPath) -> str:
    matches = match_ids([recording_id], hypothesis_ids, pair_single=True)
    if recording_id not in matches:
        raise DercastError(
            f"{hypothesis}: has no turns for {recording_id!r}; its recordings are: "
            f"{format_id_list(hypothesis_ids) or 'none'}",
            code="hypothesis_mismatch",
        )
    return matches[recording_id]


def _validate_turns(turns: Turns, hypothesis: StrPath) -> None:
    if not len(turns):
        raise DercastError(f"{hypothesis}: has no turns with a speaker, so there is nothing to review")
    if (speaker_count := len(set(turns.speakers))) > MAX_SPEAKERS:
        raise DercastError(
            f"{hypothesis}: has {speaker_count:,} speakers, and a review accepts up to {MAX_SPEAKERS}; "
            "check that its labels are speakers",
            code="limit_exceeded",
        )
