"""A Dask cluster as a pool. Its workers need the same dercast, and the audio at the same paths."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from dercast.core.errors import DercastError
from dercast.execution.pools import Pool
from dercast.version import __version__

logger = logging.getLogger("dercast")

_CONNECT_TIMEOUT_SECONDS = 15
_RECOUNT_INTERVAL_SECONDS = 5


@contextmanager
def open_cluster_pool(address: str) -> Iterator[Pool]:
    build_error = partial(DercastError, code="cluster_unavailable", parameter="scheduler", value=address)
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise build_error("`scheduler` requires Dask; run: pip install 'dercast[dask]'") from error
    try:
        client: Any = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError) as error:
        raise build_error(
            f"no Dask scheduler answers at `scheduler={address!r}`; expected tcp://HOST:PORT"
        ) from error

    @lru_cache(1)
    def count_threads(_time_bucket: float) -> int:
        """Recounted periodically, since a cluster grows and shrinks."""
        return max(1, sum(client.nthreads().values()))

    with client:
        if not client.nthreads():
            logger.info("%s has no workers yet; waiting for one", address)
        for worker, version in client.run(_get_version, on_error="return").items():
            if version != __version__:
                raise build_error(
                    f"{worker}: this Dask worker is missing dercast {__version__}; install it there"
                )
        yield Pool(
            client.get_executor(pure=False),
            lambda: count_threads(time.monotonic() // _RECOUNT_INTERVAL_SECONDS),
            (KilledWorker,),
        )


def _get_version() -> str:
    return __version__
