"""Progress bars: on standard error, only on a terminal, and only after the first second."""

import sys
from collections.abc import Iterable


def track_progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1.0, leave=False)
