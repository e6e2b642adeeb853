"""The optional metrics' formulas. Each group stores counts that add up, so recordings pool exactly."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from dercast.core.errors import DercastError

type MetricValues = dict[str, float | None]


class PurityCounts(NamedTuple):
    """Seconds that each hypothesis speaker shares with its dominant reference speaker, and speaks."""

    correct: float
    total: float

    def compute_metrics(self) -> MetricValues:
        return {"purity": _divide(self.correct, self.total)}


class CoverageCounts(NamedTuple):
    """Seconds that each reference speaker shares with its dominant hypothesis speaker, and speaks."""

    correct: float
    total: float

    def compute_metrics(self) -> MetricValues:
        return {"coverage": _divide(self.correct, self.total)}


class DetectionCounts(NamedTuple):
    """Seconds of speech, regardless of who speaks or how many."""

    total: float
    miss: float
    false_alarm: float

    def compute_metrics(self) -> MetricValues:
        return {"detection_error": _divide(self.miss + self.false_alarm, self.total)}


class IdentificationCounts(NamedTuple):
    """DER's seconds when each hypothesis label is mapped to the equal reference label."""

    total: float
    miss: float
    false_alarm: float
    confusion: float

    def compute_metrics(self) -> MetricValues:
        return {"identification_error": _divide(self.miss + self.false_alarm + self.confusion, self.total)}


class SpeakerCounts(NamedTuple):
    reference_speakers: float
    hypothesis_speakers: float
    absolute_error: float
    recordings: float

    def compute_metrics(self) -> MetricValues:
        return {"speaker_count_error": _divide(self.absolute_error, self.recordings)}


class OverlapCounts(NamedTuple):
    """Seconds with two or more speakers on both sides, in the reference, and in the hypothesis."""

    correct: float
    reference: float
    hypothesis: float

    def compute_metrics(self) -> MetricValues:
        return {
            "overlap_precision": _divide(self.correct, self.hypothesis),
            "overlap_recall": _divide(self.correct, self.reference),
        }


class ClusteringCounts(NamedTuple):
    """Sums over the contingency table of frame counts n, with reference totals r and hypothesis totals h.

    Recordings share no class, so the pooled table is block diagonal and its sums are those of its blocks.
    """

    frames: float
    reference_classes: float
    hypothesis_classes: float
    precision_sum: float
    """Of n² / h."""
    recall_sum: float
    """Of n² / r."""
    reference_square_sum: float
    hypothesis_square_sum: float
    joint_log_sum: float
    """Of n log2 n, and likewise of r and h below."""
    reference_log_sum: float
    hypothesis_log_sum: float

    def compute_metrics(self) -> MetricValues:
        frames = self.frames or 1
        precision, recall = self.precision_sum / frames, self.recall_sum / frames
        reference_entropy, hypothesis_entropy, joint_entropy = (
            math.log2(frames) - log_sum / frames
            for log_sum in (self.reference_log_sum, self.hypothesis_log_sum, self.joint_log_sum)
        )
        mutual_information = max(reference_entropy + hypothesis_entropy - joint_entropy, 0.0)
        if min(self.reference_classes, self.hypothesis_classes) > 1:
            nmi = _divide(mutual_information, math.sqrt(max(reference_entropy * hypothesis_entropy, 0.0)))
        else:
            mutual_information, nmi = 0.0, float(self.reference_classes == self.hypothesis_classes)
        values = {
            "bcubed_precision": precision,
            "bcubed_recall": recall,
            "bcubed_f1": _divide(2 * precision * recall, precision + recall),
            "tau_ref_sys": _compute_tau(recall, self.hypothesis_square_sum / frames / frames),
            "tau_sys_ref": _compute_tau(precision, self.reference_square_sum / frames / frames),
            "ce_ref_sys": max(joint_entropy - hypothesis_entropy, 0.0),
            "ce_sys_ref": max(joint_entropy - reference_entropy, 0.0),
            "mi": mutual_information,
            "nmi": nmi and min(nmi, 1.0),
        }
        return values if self.frames else dict.fromkeys(values)


class WordCounts(NamedTuple):
    """Correct and substituted words, and those of them with an incorrect speaker."""

    aligned_words: float
    speaker_errors: float

    def compute_metrics(self) -> MetricValues:
        return {"wder": _divide(self.speaker_errors, self.aligned_words)}


type MetricCounts = (
    PurityCounts
    | CoverageCounts
    | DetectionCounts
    | IdentificationCounts
    | SpeakerCounts
    | OverlapCounts
    | ClusteringCounts
    | WordCounts
)

COUNTS_TYPE_BY_GROUP: dict[str, type[MetricCounts]] = {
    "purity": PurityCounts,
    "coverage": CoverageCounts,
    "detection": DetectionCounts,
    "identification": IdentificationCounts,
    "speaker_count": SpeakerCounts,
    "overlap": OverlapCounts,
    "clustering": ClusteringCounts,
    "wder": WordCounts,
}


def split_metric_names(metrics: str | Iterable[str]) -> list[str]:
    """Return the names in lowercase with underscores. A string may hold several, separated by commas."""
    is_collection = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    text = " ".join(map(str, metrics)) if is_collection else str(metrics)
    return text.lower().replace("-", "_").replace(",", " ").split()


def resolve_metric_groups(names: Iterable[str]) -> list[str]:
    """Return the groups that `names` select: "all", a group, or any metric of a group."""
    groups_by_name = {"all": list(COUNTS_TYPE_BY_GROUP), "der": [], "jer": []}
    for group, counts_type in COUNTS_TYPE_BY_GROUP.items():
        metric_names = counts_type._make([0] * len(counts_type._fields)).compute_metrics()
        groups_by_name |= {name: [group] for name in (group, *metric_names)}
    selected_groups = set()
    for name in names:
        if name not in groups_by_name:
            choices = ", ".join(COUNTS_TYPE_BY_GROUP).replace("_", "-")
            message = f"`metrics` must be all, or any of {choices}, got {name[:40]!r}"
            raise DercastError(message, code="invalid_parameter", parameter="metrics", value=name)
        selected_groups.update(groups_by_name[name])
    return [group for group in COUNTS_TYPE_BY_GROUP if group in selected_groups]


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def _compute_tau(conditional_accuracy: float, chance_accuracy: float) -> float:
    """Return Goodman and Kruskal's tau, which is 1 if the predicted side has a single class."""
    return (conditional_accuracy - chance_accuracy) / (1 - chance_accuracy) if chance_accuracy < 1 else 1.0
