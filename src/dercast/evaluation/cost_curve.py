"""True DER against the fraction of audio that a cascade sends to its second system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dercast.core.types import FloatArray
from dercast.estimation.results import Estimate
from dercast.scoring import Score

RANDOM, ORACLE = "random", "oracle"


class CostCurve(NamedTuple):
    audio_fraction: FloatArray
    der: FloatArray
    """The pooled true DER at each `audio_fraction`."""

    def interpolate_der(self, audio_fraction: float) -> float:
        return float(np.interp(audio_fraction, self.audio_fraction, self.der))


@dataclass(frozen=True)
class CostCurves:
    first: str
    second: str
    recordings: int
    curves: Mapping[str, CostCurve]
    """By selection rule. All but `ORACLE` use only the estimate of the first hypothesis."""

    @classmethod
    def from_scores(cls, first: str, second: str, rows: Sequence[tuple[Estimate, Score, Score]]) -> Self:
        """Each of `rows` is a recording's (estimate of `first`, score of `first`, score of `second`)."""
        estimates, first_scores, _ = zip(*rows, strict=True)
        # A turns-only estimate has no duration, so the reference speaker time replaces it.
        durations = np.array([estimate.duration or score.total for estimate, score, _ in rows])
        gains = np.array([first_score.error - second_score.error for _, first_score, second_score in rows])
        error_seconds = sum(score.error for score in first_scores)
        total_seconds = sum(score.total for score in first_scores)

        def build_curve(priorities: FloatArray) -> CostCurve:
            order = np.argsort(-priorities, kind="stable")
            seconds, gain = (np.r_[0, np.cumsum(column[order])] for column in (durations, gains))
            return CostCurve(seconds / durations.sum(), (error_seconds - gain) / total_seconds)

        curves = {"estimated DER": build_curve(np.array([estimate.der for estimate in estimates]))}
        if None not in (confusion := [estimate.confusion for estimate in estimates]):
            curves["estimated confusion"] = build_curve(np.array(confusion))
        end_points = np.array([error_seconds, error_seconds - gains.sum()]) / total_seconds
        curves[RANDOM] = CostCurve(np.array([0.0, 1.0]), end_points)
        curves[ORACLE] = build_curve(gains / durations)
        return cls(first, second, len(rows), curves)

    def to_dict(self) -> dict[str, Any]:
        curves = {
            rule: {"share": curve.audio_fraction.tolist(), "der": curve.der.tolist()}
            for rule, curve in self.curves.items()
        }
        return vars(self) | {"curves": curves}
