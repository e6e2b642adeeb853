"""The cluster bootstrap over recordings, since errors within one recording are not independent."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from dercast.core.types import IntArray

RESAMPLE_COUNT = 2000
CONFIDENCE_LEVEL = 0.95


def generate_resamples(
    groups: Sequence[Hashable], count: int = RESAMPLE_COUNT, seed: int = 0
) -> Iterator[IntArray]:
    """Yield the row indices of `count` resamples. Rows with the same value in `groups` are drawn together."""
    index_by_group = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    group_indices = np.array([index_by_group[group] for group in groups], dtype=np.int64)
    rows, group_count = np.arange(len(group_indices)), len(index_by_group)
    rng = np.random.default_rng(seed)
    for _ in range(count):
        yield np.repeat(
            rows,
            np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)[group_indices],
        )


def compute_confidence_interval(
    statistic: Callable[[IntArray], float],
    groups: Sequence[Hashable],
    *,
    count: int = RESAMPLE_COUNT,
    level: float = CONFIDENCE_LEVEL,
    seed: int = 0,
) -> tuple[float, float] | None:
    """Return the percentile interval of `statistic(rows)`, omitting resamples on which it is NaN.

    Returns None for fewer than two groups, which give no estimate of the variance between groups.
    """
    if len(set(groups)) < 2:
        return None
    values = np.array([statistic(rows) for rows in generate_resamples(groups, count, seed)], dtype=np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return low, high
