"""Fitting, calibrating and cross-validating the turns-only model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from dercast.core.turns import Turns
from dercast.error_models.base import Prediction
from dercast.error_models.serialization import ModelFile
from dercast.error_models.turns import KERNEL_DECAY, KernelRegression, TurnsModel, TurnStatistics
from dercast.evaluation.folds import split_grouped_folds

_DER_ALPHA = 0.4
_RESIDUAL_SCALE_ALPHA = 8.0  # Single residuals are noisy, so their model is regularized much more.
_INTERVAL_QUANTILES = (0.05, 0.95)

type Margins = tuple[float, float]


@dataclass(frozen=True)
class TurnsExample:
    """One hypothesis with known error rates."""

    system: str
    corpus: str
    group: str
    """Equal for all recordings of one event, such as several microphones of a meeting."""
    statistics: TurnStatistics
    components: tuple[float, float, float]
    """The rates of miss, false alarm and confusion."""

    @property
    def der(self) -> float:
        return min(sum(self.components), 1.0)


class DomainMargins(NamedTuple):
    """Interval margins outside the training domain: (lower, as a fraction of the estimate; upper, as a rate).

    The upper one is absolute because a system can fail completely and still produce plausible turns.
    """

    other: Margins
    transcript: Margins


def train_turns_model(examples: Sequence[TurnsExample]) -> ModelFile:
    """Return a model calibrated for the most common system; `set_domain_margins` covers the others."""
    features = np.array([list(example.statistics.features.values()) for example in examples])
    log_knee = 0.3 * features.mean(axis=0) + 1e-6
    feature_scale = np.log1p(features / log_knee).std(axis=0) + 1e-3
    inputs = np.log1p(features / log_knee) / feature_scale
    sqrt_rates = np.sqrt(np.minimum([(example.der, *example.components) for example in examples], 1))
    folds = split_grouped_folds([example.group for example in examples], 10)

    def build_regressor(alpha: float) -> TransformedTargetRegressor:
        ridge = KernelRidge(alpha=alpha, kernel="laplacian", gamma=KERNEL_DECAY / len(log_knee))
        return TransformedTargetRegressor(ridge, transformer=StandardScaler(with_std=False))

    rate_regressor, scale_regressor = build_regressor(_DER_ALPHA), build_regressor(_RESIDUAL_SCALE_ALPHA)
    residuals = sqrt_rates[:, 0] - cross_val_predict(rate_regressor, inputs, sqrt_rates[:, 0], cv=folds)
    scales = cross_val_predict(scale_regressor, inputs, np.abs(residuals), cv=folds)
    system_counts = Counter(example.system for example in examples)
    [(main_system, _)] = system_counts.most_common(1)
    scaled_residuals = (residuals / np.maximum(scales, 0.03))[[e.system == main_system for e in examples]]
    lower, upper = np.quantile(scaled_residuals, _INTERVAL_QUANTILES).tolist()
    nearest_distances = np.concatenate(
        [cdist(inputs[test], inputs[train], "cityblock").min(axis=1) / len(log_knee) for train, test in folds]
    )
    fitted = rate_regressor.fit(inputs, sqrt_rates), scale_regressor.fit(inputs, np.abs(residuals))
    dual_coefficients = np.column_stack([regressor.regressor_.dual_coef_ for regressor in fitted])
    intercepts = np.concatenate([regressor.transformer_.mean_ for regressor in fitted])
    regression = KernelRegression(log_knee, feature_scale, inputs, dual_coefficients, intercepts)
    unbounded = {domain: [-1, 1] for domain in ("other", "transcript", "unusual")}
    return ModelFile(
        kind="turns",
        name="turns-only",
        features=list(examples[0].statistics.features),
        embedder=None,
        protocol={"collar": 0.0, "overlap": "scored"},
        training={
            "recordings": len({example.group for example in examples}),
            "outputs": dict(system_counts),
            "corpora": dict(Counter(example.corpus for example in examples)),
            "mean_der": round(float(np.mean([example.der for example in examples])), 4),
        },
        settings={
            "interval_margins": {"pyannote": [min(lower, 0), max(upper, 0)]} | unbounded,
            "ood_threshold": float(np.quantile(nearest_distances, 0.995)),
        },
        arrays={name: array.astype(np.float32) for name, array in vars(regression).items()},
    )


def set_domain_margins(file: ModelFile, margins: DomainMargins) -> ModelFile:
    widest = min(lower for lower, _ in margins), max(upper for _, upper in margins)
    domains = {"other": margins.other, "transcript": widest, "unusual": widest}
    return replace(
        file, settings={**file.settings, "interval_margins": file.settings["interval_margins"] | domains}
    )


def train_fold_models(examples: Sequence[TurnsExample]) -> dict[str, ModelFile]:
    """Return, by group, the model of the fold that held out that group."""
    models: dict[str, ModelFile] = {}
    for train_indices, test_indices in split_grouped_folds([example.group for example in examples]):
        model = train_turns_model([examples[index] for index in train_indices])
        models |= {examples[index].group: model for index in test_indices}
    return models


def predict_out_of_fold(
    fold_models: Mapping[str, ModelFile],
    examples: Sequence[TurnsExample],
    margins: DomainMargins | None = None,
) -> list[Prediction]:
    """Predict each example with the model that held out its group."""
    files = {fold_models[example.group] for example in examples}
    models = {file: TurnsModel(set_domain_margins(file, margins) if margins else file) for file in files}
    return [
        models[fold_models[example.group]].predict_from_statistics(example.statistics) for example in examples
    ]


def fit_margins(fold_models: Mapping[str, ModelFile], examples: Sequence[TurnsExample]) -> Margins:
    """Return margins that contain the central 90% of the residuals of every (system, corpus) pair."""
    residuals: dict[tuple[str, str], list[Margins]] = {}
    for example, prediction in zip(examples, predict_out_of_fold(fold_models, examples), strict=True):
        residual = example.der - prediction.der
        residuals.setdefault((example.system, example.corpus), []).append(
            (residual / prediction.der, residual)
        )
    tails = np.array(
        [np.quantile(rows, _INTERVAL_QUANTILES, axis=0).diagonal() for rows in residuals.values()]
    )
    return min(float(tails[:, 0].min()), 0.0), max(float(tails[:, 1].max()), 0.0)


def convert_to_transcript(turns: Iterable[tuple[float, float, str, str | None]]) -> Turns:
    """Remove overlap, and extend each turn to the start of the next."""
    onsets: list[tuple[float, str]] = []
    running_max_end = 0.0
    for start, end, speaker, _ in sorted(turns, key=lambda turn: turn[:2]):
        if end > running_max_end:
            onsets.append((max(start, running_max_end), speaker))
            running_max_end = end
    ends = [start for start, _ in onsets[1:]] + [running_max_end]
    return Turns.from_tuples(
        (round(start, 2), round(end, 2), speaker) for (start, speaker), end in zip(onsets, ends, strict=False)
    )
