"""The paired difference between hypotheses from their estimates alone, which no label has checked."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from dercast.auditing.population import COMPONENTS, Population
from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.estimation.aggregation import get_domain_bias

FORMAT = 1


@dataclass(frozen=True)
class EstimatedDifference:
    """The estimated rates of `system` minus the baseline's, on the recordings that both have a result for.

    Attributes:
        interval: 95%, for the variation between recordings and the estimator's bias. It is None for one
            recording, and for the paper's model, whose bias is not measured.
        better: The number of recordings where `system` has the lower estimate.
    """

    system: str | None
    recordings: int
    der: float
    interval: tuple[float, float] | None
    miss: float | None
    false_alarm: float | None
    confusion: float | None
    better: int
    worse: int


@dataclass(frozen=True)
class EstimateComparison(Displayable):
    """`systems` has each hypothesis's estimated DER."""

    model: str
    protocol: Mapping[str, float | str]
    recordings: int
    baseline: str | None
    systems: Mapping[str | None, float]
    differences: tuple[EstimatedDifference, ...]
    notes: tuple[str, ...]
    audited: bool = False

    def to_dict(self) -> dict[str, Any]:
        systems = [{"name": name, "der": der} for name, der in self.systems.items()]
        return {"format": FORMAT, **asdict(self), "systems": systems}

    def _get_summary(self) -> dict[str, Any]:
        return {"estimated_der": self.systems, "recordings": self.recordings}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        differences = {item.system: item for item in self.differences}
        return [
            {
                "name": name,
                "der": der,
                "difference": item and item.der,
                "difference_interval": item and item.interval,
            }
            for name, der in self.systems.items()
            for item in [differences.get(name)]
        ]


def compare_population(population: Population, source_name: str) -> EstimateComparison:
    """Compare each hypothesis with the first, on the recordings that all of them have a result for."""

    def build_error(problem: str) -> DercastError:
        return DercastError(f"{source_name}: {problem}", code="invalid_results")

    if len(population.hypotheses) < 2:
        raise build_error("has one hypothesis, and a comparison needs two; pass the other's results too")
    for kind, values in (("models", population.models), ("protocols", population.protocols)):
        if len(values) > 1:
            raise build_error(
                f"the {kind} differ ({values[0]} and {values[1]}); estimate with the same options"
            )
    counts = np.bincount(np.concatenate([item.indices for item in population.hypotheses.values()]))
    is_shared = counts == len(population.hypotheses)
    if not (count := int(is_shared.sum())):
        raise build_error("the hypotheses have no recording in common; estimate them on the same recordings")
    weights = population.totals[is_shared] / population.totals[is_shared].sum()
    rates = {name: item.rates[:, is_shared[item.indices]] for name, item in population.hypotheses.items()}
    baseline, *others = rates
    has_components = all(item[2:].any() or not item[0].any() for item in rates.values())
    bias_margin = 1.96 * get_domain_bias(population.models[0])
    differences = []
    for name in others:
        changes = rates[name].astype(float) - rates[baseline]
        der, *components = (changes @ weights).tolist()
        interval = None
        if count > 1 and has_components:
            standard_error = np.linalg.norm(weights * (changes[0] - der)) * math.sqrt(count / (count - 1))
            margin = math.hypot(stdtrit(count - 1, 0.975) * standard_error, bias_margin)
            interval = der - margin, der + margin
        differences.append(
            EstimatedDifference(
                system=name,
                recordings=count,
                der=der,
                interval=interval,
                **{
                    kind: rate if has_components else None
                    for kind, rate in zip(COMPONENTS, components, strict=True)
                },
                better=int((changes[0] < 0).sum()),
                worse=int((changes[0] > 0).sum()),
            )
        )
    notes = list(population.notes)
    if omitted_count := len(is_shared) - count:
        notes.append(f"Recordings that are excluded because a hypothesis has no result: {omitted_count:,}.")
    return EstimateComparison(
        model=population.models[0],
        protocol=population.protocols[0],
        recordings=count,
        baseline=baseline,
        systems={name: float(item[0] @ weights) for name, item in rates.items()},
        differences=tuple(differences),
        notes=tuple(notes),
    )
