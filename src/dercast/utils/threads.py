"""The usable core count, and the limit on BLAS threads."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

SINGLE_THREAD_BLAS_ENVIRONMENT = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
"""For the environment, before NumPy is imported. The matrices are small, and BLAS's idle threads spin."""

_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
_limit_lock = threading.Lock()
_active_limit = ExitStack()
_caller_count = 0


def count_usable_cores() -> int:
    """The cores that this process may run on, or a container's CPU limit if that is lower."""
    return max(1, math.ceil(min(os.process_cpu_count() or 1, _read_cgroup_cpu_limit())))


def _read_cgroup_cpu_limit() -> float:
    # Control groups version 2, then version 1. No limit is written as "max" or -1.
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = (
                int(field)
                for name in names
                for field in (_CGROUP_DIRECTORY / name).read_text("ascii").split()
            )
        except OSError, ValueError:
            continue
        if quota > 0:
            return quota / period
    return math.inf


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in the block, then restore the calling program's setting.

    The setting is process-wide, so of overlapping calls the first sets it and the last restores it.
    """
    global _caller_count
    with _limit_lock:
        if not _caller_count and not SINGLE_THREAD_BLAS_ENVIRONMENT.items() <= os.environ.items():
            _active_limit.enter_context(_get_threadpool_controller().limit(limits=1, user_api="blas"))
        _caller_count += 1
    try:
        yield
    finally:
        with _limit_lock:
            _caller_count -= 1
            if not _caller_count:
                _active_limit.close()


@cache
def _get_threadpool_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
