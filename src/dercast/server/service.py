"""`serve`: the HTTP service."""

import logging
import os
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.estimator import Estimator
from dercast.execution.executor import ExecutionOptions, download_models
from dercast.execution.pools import open_process_pool
from dercast.server.access import is_loopback
from dercast.server.app import create_app
from dercast.server.metrics import Metrics
from dercast.server.options import Limits, WorkerOptions
from dercast.server.runner import Server, get_url, open_listener
from dercast.server.uploads import remove_orphaned_uploads
from dercast.server.workers import WorkerQueue
from dercast.utils.threads import count_usable_cores

logger = logging.getLogger("dercast")


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    token_file: StrPath | None = None,
    max_upload_mb: float = 2500,
    max_duration: float = 12 * 3600,
    max_queue: int = 64,
    max_streams: int = 100,
    upload_timeout: float = 60,
    model: StrPath = "default",
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
) -> None:
    """Serve HTTP until SIGINT or SIGTERM, then finish the accepted requests and return.

    Args:
        host: The address to listen on. Any but a loopback address requires a bearer token.
        port: 0 selects a free port, which is logged.
        token_file: A file with the token that clients must send; by default, it is $DERCAST_TOKEN.
        max_upload_mb: The limit on a request's body, in millions of bytes.
        max_duration: The limit on a recording's duration, in seconds.
        max_queue: The number of requests that may be uploading or waiting while every worker is busy.
        max_streams: The number of monitor streams that may be open.
        upload_timeout: The seconds without data after which an upload is rejected.
        model, networks, device: As for `Estimator`.
        jobs: The number of worker processes; by default, one for each usable core.
    """
    limits = Limits(max_upload_mb, max_duration, max_queue, max_streams, upload_timeout)
    execution = ExecutionOptions(networks, device, jobs)
    token = _load_token(token_file)
    if token is None and not is_loopback(host):
        raise DercastError(
            f"`host={host!r}` is not a loopback address, so it requires a bearer token; "
            "set DERCAST_TOKEN or pass `token_file`",
            code="token_required",
            parameter="host",
            value=host,
        )
    options = WorkerOptions(model, execution.model_directory, device, max_duration)
    estimator = Estimator(model, networks=options.networks, device=device, threads=1, features=False)
    download_models(estimator.networks)
    remove_orphaned_uploads()
    with open_listener(host, port) as listener, open_process_pool(jobs or count_usable_cores()) as pool:
        metrics = Metrics()
        workers = WorkerQueue(pool, options, metrics)
        server = Server(create_app(workers, estimator, metrics, limits, token))
        failed_futures = []

        def stop_on_failure(future: Future[Any]) -> None:
            if not server.should_exit and future.exception():
                failed_futures.append(future)
                server.should_exit = True

        for future in workers.loading_futures:
            future.add_done_callback(stop_on_failure)
        logger.info("Listening on %s; /healthz answers 200 once the models are loaded.", get_url(listener))
        server.run([listener])
    with workers.convert_worker_death():
        for future in failed_futures:
            future.result()


def _load_token(token_file: StrPath | None) -> str | None:
    """An empty token is an error, since it usually means that a secret failed to reach the service."""
    if token_file is None:
        source, token = "DERCAST_TOKEN", os.environ.get("DERCAST_TOKEN")
    else:
        try:
            source, token = str(token_file), Path(token_file).read_text("utf-8-sig", errors="replace")
        except OSError as error:
            message = f"{token_file}: cannot be read ({error.strerror}); check `token_file`"
            raise DercastError(message, code="unreadable_file", parameter="token_file") from error
    if token is None:
        return None
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        message = f"{source}: expected a token of one line of ASCII, such as from 'openssl rand -hex 32'"
        raise DercastError(message, code="invalid_parameter", parameter="token_file")
    return token
