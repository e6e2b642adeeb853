"""Deciding which recordings to escalate from the first-stage diarizer to a costlier one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dercast.core.errors import DercastError
from dercast.diarization.adaptive import AdaptiveThresholdPipeline
from dercast.estimation.results import Estimate

DEFAULT_FALLBACK_DIARIZER = AdaptiveThresholdPipeline()
DEFAULT_CONFUSION_LIMIT = 0.05
"""The default rule if the gain follows confusion."""
DEFAULT_DER_LIMIT = 0.25
"""The default rule otherwise."""


class RoutingEstimate(NamedTuple):
    """The part of the first stage's estimate that routing uses. The rates are `None` without speech."""

    duration: float
    total: float = 0.0
    der: float | None = None
    confusion: float | None = None
    separate_channels: bool = False
    is_empty: bool = False
    """Whether the hypothesis has no turns although the recording has speech."""

    @classmethod
    def from_empty_hypothesis(cls, duration: float) -> Self:
        return cls(duration, duration, 1.0, is_empty=True)

    @classmethod
    def from_estimate(cls, estimate: Estimate) -> Self:
        """Without audio, the speech time stands in for the duration."""
        duration = estimate.duration or estimate.total or 0.0
        if estimate.status == "no-hypothesis" or estimate.turns == ():
            return cls.from_empty_hypothesis(duration)
        return cls(duration, estimate.total or 0.0, estimate.der, estimate.confusion)

    def compute_gain(self, *, by_confusion: bool) -> float:
        """Return the seconds of confusion, or of all error, for each second of audio, which is the cost."""
        rate = self.confusion if by_confusion else self.der
        return (rate or 0.0) * self.total / self.duration if self.duration else 0.0


@dataclass(frozen=True)
class Decision:
    escalated: bool
    reason: str
    estimate: RoutingEstimate | None = None
    """`None` if the policy escalates every recording without estimating."""


@dataclass(frozen=True)
class RoutingPolicy:
    """A recording is eligible if it exceeds either limit, and `budget` selects among the eligible ones.

    Attributes:
        budget: The fraction of the audio to escalate, in order of decreasing gain.
        escalate_above, escalate_confusion: Limits on the estimated DER and confusion.
        by_confusion: Whether the gain and the default rule follow confusion instead of DER. Two stages that
            share a segmentation have the same miss and false alarm.
    """

    budget: float | None = None
    escalate_above: float | None = None
    escalate_confusion: float | None = None
    by_confusion: bool = False

    def __post_init__(self) -> None:
        for name, maximum in (("budget", 1), ("escalate_above", 2), ("escalate_confusion", 1)):
            if (value := getattr(self, name)) is not None and not 0 <= value <= maximum:
                raise DercastError(
                    f"`{name}` must be a fraction in [0, {maximum}], got {value:g}",
                    code="invalid_parameter",
                    parameter=name,
                    value=value,
                )

    @property
    def has_rule(self) -> bool:
        """Whether an option was specified. Otherwise `decide` applies the default rule."""
        return (self.budget, self.escalate_above, self.escalate_confusion) != (None, None, None)

    @property
    def escalates_all(self) -> bool:
        return self.budget == 1 and not self._limits

    @property
    def needs_ranking(self) -> bool:
        """Whether a recording's decision depends on the other recordings."""
        return self.budget is not None and self.budget < 1

    @property
    def needs_confusion(self) -> bool:
        return "confusion" in self._limits or (self.by_confusion and self.needs_ranking)

    @property
    def _limits(self) -> dict[str, float]:
        """By the name of the rate in `RoutingEstimate`."""
        if not self.has_rule:
            return {"confusion": DEFAULT_CONFUSION_LIMIT} if self.by_confusion else {"der": DEFAULT_DER_LIMIT}
        limits = {"der": self.escalate_above, "confusion": self.escalate_confusion}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def decide(self, estimate: RoutingEstimate | None) -> Decision:
        """Decide for one recording, ignoring the remaining budget."""
        if estimate is None:
            return Decision(True, "--budget 1 escalates every recording")
        if estimate.der is None:
            return Decision(False, "no speech was detected", estimate)
        if estimate.is_empty:
            return Decision(True, "the hypothesis has no turns for this recording", estimate)
        if not (limits := self._limits):
            return _build_decision(True, "within the budget", estimate)
        exceeded = [name for name, limit in limits.items() if getattr(estimate, name) > limit]
        comparison = "above" if exceeded else "not above"
        clauses = (
            f"{'DER' if name == 'der' else name} is {comparison} the limit of {limits[name]:.1%}"
            for name in exceeded or limits
        )
        return _build_decision(bool(exceeded), ", and ".join(clauses), estimate)

    def decide_all(self, estimates: Iterable[RoutingEstimate]) -> Iterator[Decision]:
        """Decide for a batch, in input order. `estimates` is iterated twice."""
        rows = (
            (one.duration, one.compute_gain(by_confusion=self.by_confusion), self.decide(one).escalated)
            for one in estimates
        )
        durations, gains, is_eligible = np.fromiter(rows, np.dtype((float, 3))).T
        order = np.lexsort((-gains, -is_eligible))
        is_selected = np.zeros(len(order), bool)
        remaining_seconds = (self.budget or 0.0) * durations.sum() + 1e-6
        for index in order[: int(is_eligible.sum())]:
            # A recording that exceeds the remaining budget is skipped, and later ones may still fit.
            if durations[index] <= remaining_seconds:
                is_selected[index] = True
                remaining_seconds -= durations[index]
        for estimate, rank, fits in zip(estimates, np.argsort(order) + 1, is_selected.tolist(), strict=True):
            decision = self.decide(estimate)
            if decision.escalated and self.needs_ranking:
                outcome = "within the budget" if fits else "too little budget left"
                decision = _build_decision(fits, f"gain ranks {rank} of {len(order)}, {outcome}", estimate)
            yield decision


def _build_decision(escalated: bool, reason: str, estimate: RoutingEstimate) -> Decision:
    metrics = f"estimated DER {estimate.der:.1%}"
    if estimate.confusion is not None:
        metrics += f", confusion {estimate.confusion:.1%}"
    clauses = [metrics, reason]
    if estimate.separate_channels:
        clauses.append("its channels contain different speakers, so try --system channels")
    return Decision(escalated, "; ".join(clauses), estimate)
