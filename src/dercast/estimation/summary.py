"""Saved estimates, grouped by a manifest column and pooled."""

import re
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.estimation.aggregation import AggregateEstimate, EstimateAccumulator, get_pooling_name
from dercast.estimation.results import Estimate
from dercast.estimation.trend import compute_positions, detect_change

FORMAT = 1
WORST_COUNT = 5
MAX_GROUPS = 20_000
_MAX_SERIES = 6


class Group(NamedTuple):
    """One hypothesis on the recordings that share a column value. `value` is None for all recordings."""

    value: str | None
    hypothesis: str | None
    pooled: AggregateEstimate

    def to_dict(self) -> dict[str, Any]:
        worst = [{"id": item.id, "der": item.der, "cause": item.cause} for item in self.pooled.worst]
        return {"group": self.value, "hypothesis": self.hypothesis, **asdict(self.pooled), "worst": worst}


@dataclass(frozen=True)
class Summary(Displayable):
    by: str | None
    model: str | None
    protocol: Mapping[str, float | str] | None
    groups: tuple[Group, ...]
    """In natural order of their values. Empty without `by`."""
    overall: tuple[Group, ...]
    """One for each hypothesis."""
    repeats: int
    """The number of results with the same id, audio file, hypothesis and columns as an earlier one."""

    def to_dict(self) -> dict[str, Any]:
        groups = {name: [group.to_dict() for group in getattr(self, name)] for name in ("groups", "overall")}
        return {"format": FORMAT, **vars(self), **groups}

    def find_groups_above(self, max_der: float) -> list[Group]:
        """Return the groups, or without `by` the hypotheses, that an alert at `max_der` should report.

        A missing hypothesis counts as a recording of average length with a DER of 100%. A group with errors
        and no estimate is reported too, since nothing shows that it is below `max_der`.
        """

        def is_above(pooled: AggregateEstimate) -> bool:
            ok_count, missing_count = (pooled.statuses.get(status, 0) for status in ("ok", "no-hypothesis"))
            if not ok_count + missing_count:
                return "error" in pooled.statuses
            der = pooled.der or 0.0
            return der + (1 - der) * missing_count / (ok_count + missing_count) > max_der

        return [group for group in self.groups or self.overall if is_above(group.pooled)]

    def _get_summary(self) -> dict[str, Any]:
        return {
            "estimated_der": {group.hypothesis: group.pooled.der for group in self.overall},
            "by": self.by,
        }

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [group.to_dict() for group in self.groups or self.overall]


def summarize_estimates(estimates: Iterable[tuple[str, Estimate]], by: str | None) -> Summary:
    """Pool a stream of (source name, estimate) for each hypothesis and each value of the column `by`."""
    accumulators: dict[tuple[str | None, str | None], EstimateAccumulator] = {}
    first_estimate: Estimate | None = None
    column_names: set[str] = set()
    result_hashes = array("q")  # 8 bytes for each result, where a set of ids would take about 100.
    for source_name, estimate in estimates:
        if estimate.status == "ok":
            first_estimate = first_estimate or estimate
            _validate_comparable(first_estimate, estimate, source_name)
        column_names.update(estimate.columns)
        result_hashes.append(hash((estimate.id, estimate.hypothesis, estimate.audio, str(estimate.columns))))
        for value in (None,) if by is None else (None, str(estimate.columns.get(by, ""))):
            key = value, get_pooling_name(estimate)
            if key not in accumulators:
                if len(accumulators) == MAX_GROUPS:
                    raise DercastError(
                        f"{source_name}: more than {MAX_GROUPS:,} groups; set `by` to a coarser column",
                        code="limit_exceeded",
                        parameter="by",
                        value=by,
                    )
                accumulators[key] = EstimateAccumulator(WORST_COUNT)
            accumulators[key].add(estimate)
    if by is not None and accumulators and by not in column_names:
        raise build_missing_column_error(by, column_names)

    groups = [Group(*key, accumulator.compute_aggregate()) for key, accumulator in accumulators.items()]
    groups.sort(key=lambda group: (build_natural_sort_key(group.value or ""), group.hypothesis or ""))
    sorted_hashes = np.frombuffer(result_hashes, np.int64)
    sorted_hashes.sort()
    return Summary(
        by=by,
        model=first_estimate.model if first_estimate else None,
        protocol=first_estimate.protocol if first_estimate else None,
        groups=_mark_changes([group for group in groups if group.value is not None]),
        overall=tuple(group for group in groups if group.value is None),
        repeats=int(np.count_nonzero(sorted_hashes[1:] == sorted_hashes[:-1])),
    )


def build_missing_column_error(by: str, column_names: Collection[str]) -> DercastError:
    remedy = f"they have {sorted(column_names)}" if column_names else "estimate a manifest that has it"
    message = f"`by` names the column {by!r}, which is missing from the results; {remedy}"
    return DercastError(message, code="invalid_parameter", parameter="by", value=by)


def split_series(groups: Sequence[Group]) -> dict[str | None, list[Group]]:
    """Return each hypothesis's groups that have a value and an estimate."""
    groups = [group for group in groups if group.value and group.pooled.der is not None]
    # Hypotheses that are named after their day form one series, not a series each.
    has_unique_values = len({group.value for group in groups}) == len(groups)
    is_one_series = has_unique_values and len({group.hypothesis for group in groups}) > _MAX_SERIES
    series: dict[str | None, list[Group]] = {}
    for group in groups:
        series.setdefault(None if is_one_series else group.hypothesis, []).append(group)
    return series


def _mark_changes(groups: Sequence[Group]) -> tuple[Group, ...]:
    """Set each group's `change`, if their values are a sequence such as dates."""
    if compute_positions([group.value for group in groups if group.value]) is None:
        return tuple(groups)
    changes = {}
    for series in split_series(groups).values():
        previous: list[AggregateEstimate] = []
        for value, hypothesis, pooled in series:
            changes[value, hypothesis] = detect_change(pooled, previous)
            previous.append(pooled)
    return tuple(
        group._replace(pooled=replace(group.pooled, change=changes.get(group[:2]))) for group in groups
    )


def _validate_comparable(first_estimate: Estimate, estimate: Estimate, source_name: str) -> None:
    for field in ("model", "protocol"):
        expected, actual = getattr(first_estimate, field), getattr(estimate, field)
        if actual != expected:
            raise DercastError(
                f"{source_name}: {estimate.id!r} has {field} {actual!r}, but {first_estimate.id!r} has "
                f"{expected!r}; different {field}s cannot be pooled, so summarize them separately",
                code="invalid_results",
            )


def build_natural_sort_key(value: str) -> tuple[bool, list[str | float], str]:
    """Sort "week 9" before "week 10", and the empty value last."""
    tokens = re.split(r"((?:^-)?\d+(?:\.\d+(?![\d.]))?)", value.casefold())
    return not value, [float(token) if index % 2 else token for index, token in enumerate(tokens)], value
