"""Thread and process pools on this machine."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from dercast.utils.threads import SINGLE_THREAD_BLAS_ENVIRONMENT

_WORKER_ENVIRONMENT = SINGLE_THREAD_BLAS_ENVIRONMENT | {
    "OMP_NUM_THREADS": "1",
    "TQDM_DISABLE": "1",
    "PYTHONSAFEPATH": "1",  # A file in the working directory must not shadow a module.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # A long recording after a short one is not a leak.
}


class Pool(NamedTuple):
    executor: Executor
    count_workers: Callable[[], int]
    worker_death_errors: tuple[type[Exception], ...] = ()
    """What a future raises when the process that ran its task died."""


@contextmanager
def open_thread_pool(worker_count: int) -> Iterator[Pool]:
    executor = ThreadPoolExecutor(worker_count, thread_name_prefix="dercast-recording")
    try:
        yield Pool(executor, lambda: worker_count)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def open_process_pool(worker_count: int) -> Iterator[Pool]:
    """Workers come from loky, which does not import the caller's script again: it needs no main guard."""
    from loky.process_executor import TerminatedWorkerError

    executor = _IsolatedProcessExecutor(worker_count)
    try:
        yield Pool(executor, lambda: worker_count, (TerminatedWorkerError,))
    finally:
        executor.kill_workers()


class _IsolatedProcessExecutor(ThreadPoolExecutor):
    """Each thread drives a loky executor of one process: a death in a shared executor fails every task."""

    def __init__(self, worker_count: int) -> None:
        from multiprocessing import Pipe

        super().__init__(worker_count, thread_name_prefix="dercast-worker")
        self._executor_by_thread: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._liveness_reader, self._liveness_writer = Pipe(duplex=False)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call_in_worker, fn, *args, **kwargs)

    def kill_workers(self) -> None:
        """Stop without waiting for running tasks. Workers write no output, so none is left partial."""
        with self._lock:
            self._liveness_reader.close()
            executors = list(self._executor_by_thread.values())
        for executor in executors:
            executor.shutdown(kill_workers=True)
        self.shutdown(cancel_futures=True)
        self._liveness_writer.close()

    def _call_in_worker(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Start this thread's process if it has none, or if that died, during a task or while idle."""
        from loky import BrokenProcessPool, ProcessPoolExecutor

        thread_id, future = threading.get_ident(), None
        with self._lock:
            if self._liveness_reader.closed:
                raise RuntimeError("the pool is shut down")
            if executor := self._executor_by_thread.get(thread_id):
                with suppress(BrokenProcessPool):
                    future = executor.submit(function, *args, **kwargs)
            if future is None:
                executor = self._executor_by_thread[thread_id] = ProcessPoolExecutor(
                    max_workers=1,
                    initializer=_initialize_worker,
                    initargs=(self._liveness_reader,),
                    env=_WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                )
                future = executor.submit(function, *args, **kwargs)
        return future.result()


def _initialize_worker(liveness_reader: Any) -> None:
    def exit_with_parent() -> None:
        try:
            liveness_reader.poll(None)  # Returns, or raises on Windows, when the parent's end closes.
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C also reaches the parent, which kills the workers.
    os.dup2(2, 1)  # What a library prints must not mix with results on standard output.
    threading.Thread(target=exit_with_parent, daemon=True).start()
