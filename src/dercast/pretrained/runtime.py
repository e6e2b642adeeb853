"""The owner of the loaded pretrained models and of the threads that run them."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from dercast.core.types import StrPath
from dercast.pretrained.cache import ModelCache
from dercast.pretrained.conversion import load_converted_graph
from dercast.pretrained.session import InferenceSession, validate_device
from dercast.utils.progress import track_progress
from dercast.utils.threads import count_usable_cores

_is_pool_thread = ContextVar("is_pool_thread", default=False)


class ComputeOnceCache:
    """Computes each value once, even when several threads request it concurrently."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
        value: T = self._values[key]
        return value


class InferenceRuntime:
    """Loads each pretrained model on first use. Safe to share between threads and recordings."""

    def __init__(
        self, model_directory: StrPath | None = None, device: str = "cpu", threads: int | None = None
    ) -> None:
        validate_device(device)
        self.model_cache = ModelCache(model_directory)
        self.device = device
        self.threads = threads or count_usable_cores()
        self.loaded_models = ComputeOnceCache()
        self._pool = ThreadPoolExecutor(
            self.threads, "dercast", initializer=_is_pool_thread.set, initargs=(True,)
        )

    def get_session(
        self, name: str, variant: str | None = None, *, cpu_only: bool = False, max_threads: int = 1
    ) -> InferenceSession:
        """Return the session of the registered model `name`, or of that converted `variant` of it.

        `max_threads` limits the threads that one call uses.
        """

        def load_session() -> InferenceSession:
            cache = self.model_cache
            graph = load_converted_graph(cache, name, variant) if variant else cache.load_model(name)
            return InferenceSession(graph, "cpu" if cpu_only else self.device, min(max_threads, self.threads))

        return self.loaded_models.get_or_compute((name, variant), load_session)

    @property
    def available_threads(self) -> int:
        """The threads that `map` would use. A call from a pool thread runs inline, which avoids deadlock."""
        return 1 if _is_pool_thread.get() else self.threads

    def run_in_background(self, function: Callable[[], object]) -> None:
        """Call `function` on a spare thread, or not at all if there is none. Its outcome is discarded."""
        if self.available_threads > 1:
            self._pool.submit(function)

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T], label: str) -> list[R]:
        """Apply `function` to `items` on the pool's threads, under a progress bar named `label`."""
        items = list(items)
        if _is_pool_thread.get() or not items:
            return [function(item) for item in items]
        results = map(function, items) if self.threads == 1 else self._pool.map(function, items)
        return list(track_progress(results, label, len(items)))
