"""The queue in front of the worker processes."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from fastapi import Request
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from dercast.core.errors import DercastError
from dercast.execution.pools import Pool
from dercast.server import tasks
from dercast.server.metrics import Metrics
from dercast.server.options import WorkerOptions
from dercast.server.uploads import create_upload_directory, store_uploads, validate_audio


class WorkerQueue:
    """Runs one request at a time on each process of `pool`, in order of arrival.

    Attributes:
        loading_futures: One for each worker, done when it has loaded the models.
    """

    def __init__(self, pool: Pool, options: WorkerOptions, metrics: Metrics) -> None:
        self.worker_count = pool.count_workers()
        self._pool, self._options, self._metrics = pool, options, metrics
        self._idle_workers = asyncio.Semaphore(self.worker_count)
        self.loading_futures = [self._submit_task(tasks.load_models, {}) for _ in range(self.worker_count)]

    @property
    def is_ready(self) -> bool:
        return all(future.done() and not future.exception() for future in self.loading_futures)

    async def run_request(self, task: tasks.Task, form: BaseModel, request: Request) -> dict[str, Any]:
        """Return the result of `task`. Its keywords are the fields that `form` sets, with files as paths."""
        keywords = {name: value for name, value in form if value not in (None, [])}
        uploads = {name: value for name, value in keywords.items() if isinstance(value, UploadFile)}
        if "audio" in uploads:
            await asyncio.to_thread(validate_audio, uploads["audio"], self._options.max_duration)
        async with self._acquire_worker():
            if await request.is_disconnected():
                raise DercastError("the client disconnected while queued", code="client_disconnected")
            with create_upload_directory() as directory, self.convert_worker_death():
                paths = await asyncio.to_thread(store_uploads, uploads, directory)
                # One retry: the process may have died for a reason other than this request.
                with suppress(*self._pool.worker_death_errors):
                    return await asyncio.wrap_future(self._submit_task(task, keywords | paths))
                return await asyncio.wrap_future(self._submit_task(task, keywords | paths))

    @asynccontextmanager
    async def _acquire_worker(self) -> AsyncIterator[None]:
        with self._metrics.queue_length.track_inprogress(), self._metrics.queue_wait.time():
            await self._idle_workers.acquire()
        try:
            yield
        finally:
            self._idle_workers.release()

    @contextmanager
    def convert_worker_death(self) -> Iterator[None]:
        try:
            yield
        except self._pool.worker_death_errors:
            message = "a worker process died, perhaps because memory ran out"
            raise DercastError(message, code="worker_died") from None

    def _submit_task(self, task: tasks.Task, keywords: tasks.Keywords) -> Future[dict[str, Any]]:
        return self._pool.executor.submit(tasks.run_task, task, self._options, keywords)
