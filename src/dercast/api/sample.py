"""`sample`: the recordings to label for an audit."""

from numbers import Integral

from dercast.api.saved_results import (
    ResultSources,
    format_result_paths,
    iterate_results,
    list_result_sources,
)
from dercast.auditing.sample_file import format_sample_csv
from dercast.auditing.sampling import Sample, draw_sample
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.utils.output_files import OutputGuard

_MIN_PRECISION_POINTS = 0.1


def sample(
    results: ResultSources,
    *,
    count: int | None = None,
    precision: float | None = None,
    seed: int = 0,
    by: str | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Sample:
    """Draw recordings at random, favoring long ones and those with a high estimate.

    Args:
        results: JSON Lines files that `estimate` wrote, or estimates.
        count: The number of recordings. With the same `results`, `seed` and `by`, a larger sample starts
            with the smaller one.
        precision: Instead of `count`, the half-width of the 95% interval to aim for, in DER points.
        seed: Selects the random draw.
        by: A manifest column. Each of its values is sampled separately.
        output: The CSV file to write, for `audit`.
        overwrite: Replace `output` even if dercast did not write it, or it was edited.
    """
    if (count is None) == (precision is None):
        raise DercastError("pass either `count` or `precision`", code="invalid_parameter", parameter="count")
    if count is not None and not (isinstance(count, Integral) and count > 0):
        raise _build_parameter_error("count", "a positive integer", count)
    if precision is not None and not _MIN_PRECISION_POINTS <= precision <= 100:
        expected = f"in DER points, from {_MIN_PRECISION_POINTS} to 100 (2 for plus or minus 2%)"
        raise _build_parameter_error("precision", expected, precision)
    if not (isinstance(seed, Integral) and seed >= 0):
        raise _build_parameter_error("seed", "a non-negative integer", seed)
    paths = list_result_sources(results)
    output_file = (
        None if output is None else OutputGuard(paths, overwrite=overwrite).prepare(output, "sample")
    )
    estimates = (estimate for _, estimate in iterate_results(paths))
    size = int(count or 0) if precision is None else precision / 100
    result = draw_sample(estimates, format_result_paths(paths), size, seed, by)
    if output_file:
        output_file.write(format_sample_csv(result))
    return result


def _build_parameter_error(parameter: str, expected: str, value: object) -> DercastError:
    message = f"`{parameter}` must be {expected}, got {value!r}"
    return DercastError(message, code="invalid_parameter", parameter=parameter, value=value)
