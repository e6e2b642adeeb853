"""Grouped cross-validation folds."""

from collections.abc import Sequence

import numpy as np

from dercast.core.types import IntArray

FOLD_COUNT = 5


def split_grouped_folds(
    groups: Sequence[str], fold_count: int = FOLD_COUNT
) -> list[tuple[IntArray, IntArray]]:
    """Return (train_indices, test_indices) for each fold, deterministically.

    Rows with equal `groups` values share a fold. With fewer groups than `fold_count`, each group is a fold.
    """
    from sklearn.model_selection import GroupKFold

    splitter = GroupKFold(min(fold_count, len(set(groups))), shuffle=True, random_state=0)
    return list(splitter.split(np.empty(len(groups)), groups=groups))
