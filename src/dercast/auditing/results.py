"""The result of an audit, and its JSON form. Rates are fractions, and intervals are 95%."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dercast.core.display import Displayable

FORMAT = 1

type Interval = tuple[float, float] | None


@dataclass(frozen=True)
class AuditedHypothesis:
    """One hypothesis on all recordings (`group` is None), or on those with one value of the `by` column.

    Attributes:
        labels_needed: How many more labels an interval needs; 0 if there is one.
        component_intervals: The intervals of `miss`, `false_alarm` and `confusion`, which sum to `der`.
        labels_only_der: From the same labels and weights, without the estimated DERs.
        estimated_der: From the estimates alone.
        bias: `estimated_der` minus `der`.
    """

    group: str | None
    hypothesis: str | None
    recording_count: int
    labeled_count: int
    labels_needed: int
    der: float | None
    interval: Interval
    miss: float | None
    false_alarm: float | None
    confusion: float | None
    component_intervals: Mapping[str, Interval]
    labels_only_der: float | None
    labels_only_interval: Interval
    estimated_der: float | None
    bias: float | None


@dataclass(frozen=True)
class AuditedDifference:
    """The DER of `hypothesis` minus that of `baseline`, on the recordings that both have a result for.

    Attributes:
        better: The name of the one with the lower DER, or None unless `interval` excludes 0.
    """

    group: str | None
    hypothesis: str | None
    baseline: str | None
    recording_count: int
    labeled_count: int
    labels_needed: int
    der: float | None
    interval: Interval
    estimated_der: float | None
    better: str | None


@dataclass(frozen=True)
class Audit(Displayable):
    """`groups` and `group_differences` are empty without `by`. `statuses` is by hypothesis."""

    protocol: Mapping[str, float | str]
    by: str | None
    hypotheses: tuple[AuditedHypothesis, ...]
    differences: tuple[AuditedDifference, ...]
    groups: tuple[AuditedHypothesis, ...]
    group_differences: tuple[AuditedDifference, ...]
    statuses: Mapping[str | None, Mapping[str, int]]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def _get_summary(self) -> dict[str, Any]:
        return {"der": {item.hypothesis: item.der for item in self.hypotheses}, "by": self.by}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [asdict(item) for item in self.groups or self.hypotheses]
