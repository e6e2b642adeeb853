"""The paper's experiment: feature correlations and regressors for each target system."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression

from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.core.types import FloatArray
from dercast.datasets.matching import format_id_list
from dercast.error_models.base import PAPER_FEATURES
from dercast.error_models.paper import GENERAL_REGRESSOR, USER_EMBEDDINGS_REGRESSOR
from dercast.evaluation.metrics import Accuracy, compute_pearson
from dercast.scoring import Protocol, aggregate_scores
from dercast.training import paper
from dercast.training.metadata import validate_group_count
from dercast.training.paper_examples import PaperExample

FORMAT = 1
COMPONENTS = ("miss", "false_alarm", "confusion", "der")
SVR = "SVR"

type Examples = Sequence[PaperExample]
type Predictor = Callable[[Examples], FloatArray]


@dataclass(frozen=True)
class TargetResult:
    """One target system on one test set. The field names are the JSON keys."""

    target: str
    test: str
    trained_on: int
    corpus_der: float
    correlations: Mapping[str, Mapping[str, float | None]]
    """Pearson's r of each feature with each of `COMPONENTS`, over the examples where it is defined."""
    regressors: Mapping[str, Accuracy]
    ids: tuple[str, ...]
    true: FloatArray
    estimated: FloatArray
    """By the SVR on all four features."""

    def to_dict(self) -> dict[str, Any]:
        regressors = {name: accuracy.to_dict() for name, accuracy in self.regressors.items()}
        columns = {"true": self.true.tolist(), "estimated": self.estimated.tolist()}
        return vars(self) | {"regressors": regressors} | columns


@dataclass(frozen=True)
class Experiment(Displayable):
    """The field names are the JSON keys."""

    outcomes: tuple[TargetResult, ...]
    departures: tuple[str, ...]
    """The deviations of this run from the paper."""

    def to_dict(self) -> dict[str, Any]:
        results = [result.to_dict() for result in self.outcomes]
        return {"format": FORMAT, "outcomes": results, "departures": self.departures}

    def _get_summary(self) -> dict[str, Any]:
        return {"der": {f"{item.target} on {item.test}": item.corpus_der for item in self.outcomes}}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [
            {"target": item.target, "test": item.test, "regressor": name, **accuracy.to_dict()}
            for item in self.outcomes
            for name, accuracy in item.regressors.items()
        ]


def evaluate_targets(
    training_examples: Examples, test_sets: Mapping[str, Examples]
) -> tuple[TargetResult, ...]:
    """Train on each target's hypotheses alone, and evaluate on each of `test_sets`."""
    results = []
    for target in dict.fromkeys(
        example.hypothesis for examples in test_sets.values() for example in examples
    ):
        if not (
            target_examples := [example for example in training_examples if example.hypothesis == target]
        ):
            raise DercastError(
                f"{target}: has no hypothesis for the recordings in `train`; add them to it",
                code="id_mismatch",
            )
        predictors = _fit_predictors(target_examples)
        for test_name, test_examples in test_sets.items():
            if not (examples := [example for example in test_examples if example.hypothesis == target]):
                continue
            true_der, groups = paper.stack_true_der(examples), [example.group for example in examples]
            estimates = {name: predict(examples) for name, predict in predictors.items()}
            results.append(
                TargetResult(
                    target=target,
                    test=test_name,
                    trained_on=len(target_examples),
                    corpus_der=aggregate_scores(example.score for example in examples).der or 0.0,
                    correlations=compute_correlations(examples),
                    regressors={
                        name: Accuracy.from_estimates(der, true_der, groups)
                        for name, der in estimates.items()
                    },
                    ids=tuple(example.id for example in examples),
                    true=true_der,
                    estimated=estimates[SVR],
                )
            )
    return tuple(results)


def _fit_predictors(training_examples: Examples) -> dict[str, Predictor]:
    validate_group_count(example.group for example in training_examples)
    regressor = training_examples[0].target
    fill_values = paper.compute_fill_values(paper.stack_features(training_examples, regressor))

    def fit_svr_predictor(columns: slice) -> Predictor:
        svr, _ = paper.fit_svr(training_examples, regressor, columns)
        return lambda examples: paper.predict_der(svr, examples, regressor, columns)

    def impute_features(examples: Examples) -> FloatArray:
        features = paper.stack_features(examples, regressor)
        return np.where(np.isnan(features), fill_values, features)

    def predict_linear(examples: Examples) -> FloatArray:
        lower_bounds = [example.missing for example in examples]
        return np.asarray(linear.predict(impute_features(examples)).clip(lower_bounds, 1))

    linear = LinearRegression().fit(
        impute_features(training_examples), paper.stack_true_der(training_examples)
    )
    single_feature = {
        f"{name} alone": fit_svr_predictor(slice(index, index + 1))
        for index, name in enumerate(PAPER_FEATURES)
    }
    return {SVR: fit_svr_predictor(paper.ALL_COLUMNS), "linear regression": predict_linear, **single_feature}


def compute_correlations(examples: Examples) -> dict[str, dict[str, float | None]]:
    scores = [example.score for example in examples]
    rates = np.array([np.array([s.miss, s.false_alarm, s.confusion, s.error]) / s.total for s in scores])

    def correlate(feature: FloatArray, rate: FloatArray) -> float | None:
        is_defined = ~np.isnan(feature)
        value = compute_pearson(feature[is_defined], np.minimum(rate[is_defined], 1))
        return None if np.isnan(value) else value

    features = paper.stack_features(examples, examples[0].target)
    return {
        name: {
            component: correlate(feature, rate) for component, rate in zip(COMPONENTS, rates.T, strict=True)
        }
        for name, feature in zip(PAPER_FEATURES, features.T, strict=True)
    }


def list_deviations(
    training_examples: Examples, test_examples: Examples, protocol: Protocol, full_dnsmos: bool
) -> tuple[str, ...]:
    """Describe each difference between this run and the paper's experiment."""
    examples = [*training_examples, *test_examples]
    training_count, test_count = (
        len({e.id for e in subset}) for subset in (training_examples, test_examples)
    )
    deviations = [
        f"Data: {training_count:,} training and {test_count:,} test recordings. The paper has 2,692 and 899, "
        "from VoxConverse and MSDWild; results on other data are not comparable with its own."
    ]
    fingerprints = {value for example in training_examples for value in example.fingerprints}
    if ids := {example.id for example in test_examples if fingerprints.intersection(example.fingerprints)}:
        deviations.append(
            f"{len(ids)} test recordings ({format_id_list(ids)}) have the audio or the reference of a "
            "training recording, so the results are optimistic."
        )
    for name, example in {example.hypothesis: example for example in examples}.items():
        if example.target == GENERAL_REGRESSOR:
            deviations.append(f"{name}: no embeddings were passed, so separation is measured on GE2E's.")
        elif example.target != USER_EMBEDDINGS_REGRESSOR:
            is_original = example.encoder == "wespeaker"
            encoder = "" if is_original else f", with {example.encoder} in place of WeSpeaker's encoder"
            deviations.append(f"{name}: dercast's implementation of the pipeline{encoder}.")
        if example.target == "pyannote":
            deviations.append(
                f"{name}: clusters only local speakers with 2 s of non-overlapped speech, as "
                "pyannote.audio 4 does with the 3.1 pipeline; version 3 clusters all of them."
            )
    if not full_dnsmos:
        deviations.append("DNSMOS scores a sample of windows, drawn by duration; --full-dnsmos scores all.")
    capped_count = sum(example.score.error > example.score.total for example in examples)
    deviations += [
        "Guessed, as the paper's definitions are not known here: the VAD difference rate is "
        "(WebRTC - Silero) / Silero, signed; DNSMOS is its overall score; the silhouette uses cosine "
        "distance; the SVR has a Gaussian kernel and dercast's own parameter grid.",
        f"True and estimated DER are capped at 100% ({capped_count} hypotheses were above it).",
        "A hypothesis that lacks most of the detected speech is estimated at no less than the missing "
        f"fraction ({sum(example.missing > 0 for example in examples)} hypotheses).",
        "An undefined VAD difference rate or DNSMOS takes the worst value in training, like separation.",
    ]
    if protocol.collar or protocol.skip_overlap:
        deviations.append("Scored with a collar or without overlap; the paper appears to use neither.")
    return tuple(deviations)
