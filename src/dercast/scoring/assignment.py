"""The linear assignment problem."""

import math

import lap
import numpy as np

from dercast.core.types import FloatArray, IntArray

_MAX_LAP_SIZE = 300


def solve_assignment(weights: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the ascending rows and the columns of a maximum-weight assignment of the shorter side."""
    row_count, column_count = weights.shape
    if row_count > column_count:
        columns, rows = solve_assignment(weights.T)
        order = rows.argsort()
        return rows[order], columns[order]
    rows = np.arange(row_count)
    if not row_count:
        return rows, rows
    greedy_columns = weights.argmax(axis=1)
    if len(set(greedy_columns.tolist())) == row_count:
        return rows, greedy_columns
    if column_count > 4 * row_count:
        # lap needs a square matrix. An optimal assignment uses only each row's top `row_count` columns.
        top_columns = np.argpartition(weights, -row_count, axis=1)[:, -row_count:]
        candidate_columns = np.flatnonzero(np.bincount(top_columns.ravel()))
        return rows, candidate_columns[_assign_columns(weights[:, candidate_columns])]
    return rows, _assign_columns(weights)


def _assign_columns(weights: FloatArray) -> IntArray:
    row_count, column_count = weights.shape
    max_weight = float(np.abs(weights).max())
    if not math.isfinite(max_weight):
        raise ValueError(f"weights must be finite, got {max_weight}")
    if column_count > _MAX_LAP_SIZE:
        # SciPy's solver takes any shape, but importing it costs more than scoring a corpus.
        from scipy.optimize import linear_sum_assignment

        return np.asarray(linear_sum_assignment(weights, maximize=True)[1])
    # lap treats 1e6 as infinity. Scaling by a power of two keeps ties exact.
    costs = np.zeros((column_count, column_count))
    costs[:row_count] = weights
    costs *= -math.ldexp(1.0, -math.frexp(max_weight)[1])
    columns: IntArray = lap.lapjv(costs, return_cost=False)[0]
    return columns[:row_count].astype(np.intp)
