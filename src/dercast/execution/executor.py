"""Mapping a function over recordings: inline, on threads, on worker processes or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from queue import SimpleQueue
from typing import Any

from dercast.core.errors import DercastError
from dercast.execution.options import ExecutionOptions
from dercast.execution.pools import Pool, open_process_pool, open_thread_pool
from dercast.pretrained import InferenceRuntime
from dercast.pretrained.registry import PRETRAINED_MODELS
from dercast.utils.threads import count_usable_cores, limit_blas_threads

__all__ = [
    "RECORDING_ERRORS",
    "ExecutionOptions",
    "download_models",
    "run_tasks",
    "run_tasks_in_order",
    "to_dercast_error",
]

type TaskFunction[T, R] = Callable[[T, InferenceRuntime], R]

RECORDING_ERRORS = (DercastError, OSError, MemoryError)
"""Failures that cost one recording its result. Any other exception is a bug, and stops the run."""
MAX_THREADED_TASKS = 24
"""Up to this many tasks run on threads by default: starting processes would cost more than it saves."""
MAX_BUFFERED_RESULTS = 1024
"""How far an ordered run goes past its oldest unfinished task."""


@dataclass(slots=True)
class _WorkItem:
    task: Any
    result: Any
    is_finished: bool


def run_tasks[T, R](
    function: TaskFunction[T, R],
    tasks: Iterable[T],
    options: ExecutionOptions,
    *,
    run_inline: bool = False,
) -> Generator[tuple[T, R | DercastError]]:
    """Yield each task with `function(task, runtime)`, or with its error, in order of completion.

    Args:
        function: Must be picklable, as must the tasks and their results.
        tasks: Consumed lazily, a few ahead of those that are running.
        options: Selects threads, processes or a cluster.
        run_inline: The tasks run no inference, so they stay on this thread unless `options` says otherwise.
    """
    items = (_WorkItem(task, None, False) for task in tasks)
    return _run_items(function, items, options, run_inline, on_finish=None, is_ordered=False)


def run_tasks_in_order[T, R](
    function: TaskFunction[T, R],
    tasks: Iterable[T],
    options: ExecutionOptions,
    *,
    run_inline: bool = False,
    on_finish: Callable[[T, R | DercastError], object] | None = None,
    load_saved: Callable[[T], R | None] | None = None,
) -> Generator[tuple[T, R | DercastError]]:
    """Like `run_tasks`, in the order of `tasks`. Both callbacks run on the calling thread.

    Args:
        on_finish: Receives each computed result as soon as it is finished, to save it.
        load_saved: Returns a task's saved result, or None if the task must run.
    """

    def create_item(task: T) -> _WorkItem:
        result = load_saved(task) if load_saved else None
        return _WorkItem(task, result, result is not None)

    return _run_items(function, map(create_item, tasks), options, run_inline, on_finish, is_ordered=True)


def to_dercast_error(error: BaseException) -> DercastError:
    """Convert one of `RECORDING_ERRORS`, dropping the traceback, which keeps the recording's arrays alive."""
    if isinstance(error, DercastError):
        return error.with_message(str(error))
    if isinstance(error, MemoryError):
        return DercastError("out of memory; pass a lower `jobs`", code="out_of_memory")
    if isinstance(error, OSError):
        return DercastError(str(error).strip().partition("\n")[0], code="io_error")
    raise error


def _run_items(
    function: TaskFunction[Any, Any],
    items: Iterator[_WorkItem],
    options: ExecutionOptions,
    run_inline: bool,
    on_finish: Callable[[Any, Any], object] | None,
    is_ordered: bool,
) -> Generator[tuple[Any, Any]]:
    def finish_item(item: _WorkItem, result: object) -> None:
        item.result, item.is_finished = result, True
        if on_finish:
            on_finish(item.task, result)

    for item in items:
        if not item.is_finished:
            break
        yield item.task, item.result
    else:
        return
    max_count = max(MAX_THREADED_TASKS, options.jobs or count_usable_cores()) + 1
    items, task_count = _count_unfinished(chain([item], items), max_count)
    if task_count > 1 and not run_inline:
        download_models(options.load_runtime())
    pool_context, task_options = _select_pool(options, task_count, run_inline)
    run_task = partial(_run_task, function, task_options)
    if pool_context is None:
        for item in items:
            if not item.is_finished:
                finish_item(item, run_task(item.task))
            yield item.task, item.result
    else:
        with pool_context as pool:
            yield from _run_on_pool(pool, run_task, items, finish_item, is_ordered)


def _count_unfinished(items: Iterator[_WorkItem], max_count: int) -> tuple[Iterator[_WorkItem], int]:
    """Return `items` intact, and how many must run: `max_count` if the look-ahead does not reach the end."""
    seen_items, count = [], 0
    for item in items:
        seen_items.append(item)
        count += not item.is_finished
        if count == max_count or len(seen_items) == max_count + MAX_BUFFERED_RESULTS:
            return chain(seen_items, items), max_count
    return iter(seen_items), count


def download_models(runtime: InferenceRuntime) -> None:
    """Before tasks are distributed, so that a missing model is downloaded once, or fails once."""
    for model in PRETRAINED_MODELS.values():
        if not model.optional:
            runtime.model_cache.load_model(model.name)


def _select_pool(
    options: ExecutionOptions, task_count: int, run_inline: bool
) -> tuple[AbstractContextManager[Pool] | None, ExecutionOptions]:
    """Return the pool, or None to run on this thread, and the options that each task gets."""
    if options.scheduler:
        from dercast.execution.cluster import open_cluster_pool

        return open_cluster_pool(options.scheduler), replace(options, jobs=1, scheduler=None)
    core_count = options.jobs or count_usable_cores()
    worker_count = min(core_count, task_count)
    is_parallel_requested = (options.jobs or 0) > 1
    is_small_batch = task_count <= MAX_THREADED_TASKS and not is_parallel_requested
    if task_count == 1 or (run_inline and not is_parallel_requested) or (is_small_batch and core_count == 1):
        return None, options.limit_for_single_recording()
    if options.runtime or options.device == "cuda" or is_small_batch:
        return open_thread_pool(worker_count), options
    return open_process_pool(worker_count), replace(options, jobs=core_count // worker_count)


def _run_task[T, R](function: TaskFunction[T, R], options: ExecutionOptions, task: T) -> R | DercastError:
    try:
        with limit_blas_threads():
            return function(task, options.load_runtime())
    except RECORDING_ERRORS as error:
        return to_dercast_error(error)


def _run_on_pool(
    pool: Pool,
    run_task: Callable[[Any], Any],
    items: Iterator[_WorkItem],
    finish_item: Callable[[_WorkItem, Any], None],
    is_ordered: bool,
) -> Iterator[tuple[Any, Any]]:
    running_items: dict[Future[Any], _WorkItem] = {}
    finished_futures: SimpleQueue[Future[Any]] = SimpleQueue()
    output_items: deque[_WorkItem] = deque()
    while True:
        # One task is queued for each that runs, so that no worker idles while the caller handles a result.
        max_running = 2 * pool.count_workers()
        while len(running_items) < max_running and len(output_items) < max_running + MAX_BUFFERED_RESULTS:
            if (item := next(items, None)) is None:
                break
            if is_ordered:
                output_items.append(item)
            if not item.is_finished:
                future = pool.executor.submit(run_task, item.task)
                running_items[future] = item
                future.add_done_callback(finished_futures.put)
        if output_items and output_items[0].is_finished:
            item = output_items.popleft()
            yield item.task, item.result
        elif running_items:
            future = finished_futures.get()
            item = running_items.pop(future)
            finish_item(item, _get_result(pool, future))
            if not is_ordered:
                output_items.append(item)
        else:
            return


def _get_result(pool: Pool, future: Future[Any]) -> Any:
    if future.cancelled():
        raise DercastError(
            "the cluster cancelled this run's tasks; rerun to resume", code="cluster_unavailable"
        )
    try:
        return future.result()
    except pool.worker_death_errors:
        message = "the worker process died; rerun to resume, with a lower `jobs` if memory ran out"
        return DercastError(message, code="worker_died")
