"""An audit's metrics: each hypothesis and each paired difference, overall and by group."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dercast.auditing.population import COMPONENTS, HypothesisEstimates, Population
from dercast.auditing.regression import Labels, RateEstimate, estimate_rate
from dercast.auditing.results import AuditedDifference, AuditedHypothesis
from dercast.core.types import FloatArray, IntArray
from dercast.scoring import Score

type HypothesisScores = Mapping[int, Score]
"""One hypothesis's score on each labeled recording, by the recording's index in the population."""


class Domain(NamedTuple):
    """A subset of the population.

    Attributes:
        positions: Those of its recordings in the array that was split.
        totals: Their estimated speaker seconds.
        labeled_indices: The population indices of the labeled ones.
        labels: Their positions within the domain, and their probabilities. The other fields are zeros.
    """

    group: str | None
    positions: IntArray
    totals: FloatArray
    labeled_indices: list[int]
    labels: Labels

    def build_labels(self, scores: HypothesisScores, field: str) -> Labels:
        rows = [scores[index] for index in self.labeled_indices]
        totals, errors = (np.array([getattr(row, name) for row in rows], float) for name in ("total", field))
        return self.labels._replace(totals=totals, errors=errors)


@dataclass(frozen=True)
class LabeledPopulation:
    """A population with its labels.

    Attributes:
        probabilities: (recording_count,) the inclusion probability of a labeled recording, and otherwise 0.
    """

    population: Population
    probabilities: FloatArray
    scores: Mapping[str | None, HypothesisScores]
    is_grouped: bool

    def audit_hypotheses(self) -> Iterator[AuditedHypothesis]:
        for name, estimates in self.population.hypotheses.items():
            for domain in self._iterate_domains(estimates.indices):
                yield _audit_hypothesis(name, estimates, self.scores[name], domain)

    def audit_differences(self) -> Iterator[AuditedDifference]:
        for (baseline, first), (name, second) in combinations(self.population.hypotheses.items(), 2):
            indices, first_positions, second_positions = np.intersect1d(
                first.indices, second.indices, assume_unique=True, return_indices=True
            )
            differences = second.rates[0, second_positions].astype(float) - first.rates[0, first_positions]
            for domain in self._iterate_domains(indices) if len(indices) else ():
                yield self._audit_difference(name, baseline, differences[domain.positions], domain)

    def _audit_difference(
        self, name: str | None, baseline: str | None, differences: FloatArray, domain: Domain
    ) -> AuditedDifference:
        labels, baseline_labels = (domain.build_labels(self.scores[key], "error") for key in (name, baseline))
        labels = labels._replace(errors=np.round(labels.errors - baseline_labels.errors, 9))
        der, interval, labels_needed = estimate_rate(domain.totals, differences, labels, is_difference=True)
        low, high = interval or (0.0, 0.0)
        return AuditedDifference(
            group=domain.group,
            hypothesis=name,
            baseline=baseline,
            recording_count=len(differences),
            labeled_count=len(labels.indices),
            labels_needed=labels_needed,
            der=der,
            interval=interval,
            estimated_der=float(np.average(differences, weights=domain.totals)),
            better=name if high < 0 else baseline if low > 0 else None,
        )

    def _iterate_domains(self, indices: IntArray) -> Iterator[Domain]:
        """Yield the recordings at `indices`, and then each group of them that is not empty."""
        groups = self.population.split_by_group(indices) if self.is_grouped else []
        for group, positions in [
            (None, np.arange(len(indices))),
            *zip(self.population.group_values, groups, strict=False),
        ]:
            if group is None or len(positions):
                members = indices[positions]
                labeled_positions = np.flatnonzero(self.probabilities[members])
                labeled_indices, zeros = members[labeled_positions], np.zeros(len(labeled_positions))
                labels = Labels(labeled_positions, self.probabilities[labeled_indices], zeros, zeros)
                totals = self.population.totals[members]
                yield Domain(group, positions, totals, labeled_indices.tolist(), labels)


def _audit_hypothesis(
    name: str | None, estimates: HypothesisEstimates, scores: HypothesisScores, domain: Domain
) -> AuditedHypothesis:
    ders, *component_rates = estimates.rates[:, domain.positions].astype(float)
    labels = domain.build_labels(scores, "error")
    der, interval, labels_needed = estimate_rate(domain.totals, ders, labels)
    labels_only = estimate_rate(domain.totals, np.zeros_like(ders), labels)
    components = {
        kind: estimate_rate(domain.totals, rates, domain.build_labels(scores, kind))
        for kind, rates in zip(COMPONENTS, component_rates, strict=True)
    }
    components = _rescale_components(components, der)
    weights = np.where(
        estimates.is_missing[domain.positions], domain.totals, estimates.totals[domain.positions]
    )
    estimated_der = float(np.average(ders, weights=weights)) if weights.any() else None
    return AuditedHypothesis(
        group=domain.group,
        hypothesis=name,
        recording_count=len(ders),
        labeled_count=len(labels.indices),
        labels_needed=labels_needed,
        der=der,
        interval=interval,
        miss=components["miss"].rate,
        false_alarm=components["false_alarm"].rate,
        confusion=components["confusion"].rate,
        component_intervals={kind: component.interval for kind, component in components.items()},
        labels_only_der=labels_only.rate,
        labels_only_interval=labels_only.interval,
        estimated_der=estimated_der,
        bias=None if der is None or estimated_der is None else estimated_der - der,
    )


def _rescale_components(components: dict[str, RateEstimate], der: float | None) -> dict[str, RateEstimate]:
    """Scale `components`, which each have their own slope, to sum to `der`. Intervals move with them."""
    component_sum = sum(component.rate or 0.0 for component in components.values())
    if der is None or not component_sum:
        return components
    rescaled = {}
    for kind, (rate, interval, labels_needed) in components.items():
        shift = (rate or 0.0) * (der / component_sum - 1)
        interval = interval and (max(interval[0] + shift, 0.0), interval[1] + shift)
        rescaled[kind] = RateEstimate((rate or 0.0) + shift, interval, labels_needed)
    return rescaled
