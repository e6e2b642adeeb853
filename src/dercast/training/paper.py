"""Fitting the paper's model: a support vector regressor, grid-searched with grouped cross-validation."""

from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from dercast.core.errors import DercastError
from dercast.core.types import FloatArray
from dercast.error_models.base import PAPER_FEATURES
from dercast.error_models.paper import GENERAL_REGRESSOR, Svr
from dercast.error_models.serialization import ModelFile
from dercast.evaluation.folds import split_grouped_folds
from dercast.scoring import Protocol
from dercast.training import metadata
from dercast.training.paper_examples import PaperExample

PARAMETER_GRID = {"C": [0.1, 0.3, 1.0, 3.0], "gamma": [0.01, 0.03, 0.1, 0.3], "epsilon": [0.02, 0.08]}
"""For DER as a fraction."""
ALL_COLUMNS = slice(None)

_WORSE_DIRECTIONS = np.array([1, -1, 1, -1])
"""For each feature, 1 if high values indicate errors and -1 if low ones do."""
_MAX_SEARCH_ROWS = 1500
"""Fitting is quadratic in the row count, so the search uses a subsample. The final fit uses all rows."""


def train_paper_model(examples: Sequence[PaperExample], protocol: Protocol, name: str) -> ModelFile:
    """Fit the general regressor, and one for each target system that has its own embeddings."""
    arrays: dict[str, FloatArray] = {}
    regressors = {}
    for regressor in dict.fromkeys([GENERAL_REGRESSOR, *(example.target for example in examples)]):
        subset = [example for example in examples if regressor in example.features]
        metadata.validate_group_count(example.group for example in subset)
        svr, parameters = fit_svr(subset, regressor)
        arrays |= svr.to_arrays(regressor)
        encoder = "ge2e" if regressor == GENERAL_REGRESSOR else _get_common_encoder(subset)
        regressors[regressor] = {"encoder": encoder, "hypotheses": len(subset), **parameters}
    return ModelFile(
        kind="paper",
        name=name,
        features=list(PAPER_FEATURES),
        embedder="ge2e",
        protocol=metadata.serialize_protocol(protocol),
        training=metadata.summarize_examples(examples),
        settings={"regressors": regressors},
        arrays=arrays,
        training_fingerprints=metadata.collect_fingerprints(examples),
    )


def predict_out_of_fold(examples: Sequence[PaperExample]) -> FloatArray:
    """Estimate each example with its target's regressor, searched and fitted without the example's group."""
    estimates = np.zeros(len(examples))
    for regressor in {example.target for example in examples}:
        indices = np.flatnonzero([regressor in example.features for example in examples])
        for train_rows, test_rows in split_grouped_folds(
            [examples[index].group for index in indices.tolist()]
        ):
            svr, _ = fit_svr([examples[index] for index in indices[train_rows]], regressor)
            test_indices = [index for index in indices[test_rows] if examples[index].target == regressor]
            estimates[test_indices] = predict_der(svr, [examples[index] for index in test_indices], regressor)
    return estimates


def fit_svr(
    examples: Sequence[PaperExample], regressor: str, columns: slice = ALL_COLUMNS
) -> tuple[Svr, dict[str, float]]:
    """Return an SVR on `columns` of `regressor`'s features, and the parameters that the search selected."""
    features, true_der = stack_features(examples, regressor)[:, columns], stack_true_der(examples)
    fill_values, scaler = compute_fill_values(features, columns), StandardScaler()
    inputs = scaler.fit_transform(np.where(np.isnan(features), fill_values, features))
    rows = np.sort(np.random.default_rng(0).permutation(len(examples))[:_MAX_SEARCH_ROWS])
    folds = split_grouped_folds([examples[row].group for row in rows.tolist()])
    search = GridSearchCV(
        SVR(), PARAMETER_GRID, scoring=_score_svr, cv=folds, refit=False, error_score="raise"
    )
    parameters = search.fit(inputs[rows], true_der[rows]).best_params_
    svr = SVR(**parameters).fit(inputs, true_der)
    gamma, intercept = np.array(parameters["gamma"]), np.array(svr.intercept_[0])
    arrays = (
        fill_values,
        scaler.mean_,
        scaler.scale_,
        svr.support_vectors_,
        svr.dual_coef_[0],
        gamma,
        intercept,
    )
    return Svr(*arrays), parameters


def _score_svr(svr: SVR, inputs: FloatArray, true_der: FloatArray) -> float:
    return -float(np.square(svr.predict(inputs).clip(0, 1) - true_der).sum())


def predict_der(
    svr: Svr, examples: Sequence[PaperExample], regressor: str, columns: slice = ALL_COLUMNS
) -> FloatArray:
    """Return the estimates that `PaperModel` would give."""
    estimates = svr.predict(stack_features(examples, regressor)[:, columns])
    return np.maximum(estimates, [example.missing for example in examples])


def stack_features(examples: Sequence[PaperExample], regressor: str) -> FloatArray:
    """Return (example_count, 4) features, with NaN where one is undefined."""
    rows = [example.features[regressor] for example in examples]
    return np.array(rows, np.float64).reshape(-1, len(PAPER_FEATURES))


def stack_true_der(examples: Sequence[PaperExample]) -> FloatArray:
    return np.array([example.der for example in examples])


def compute_fill_values(features: FloatArray, columns: slice = ALL_COLUMNS) -> FloatArray:
    """Return each feature's worst defined value, or 0 if it has none."""
    signs = _WORSE_DIRECTIONS[columns]
    return np.asarray(np.nan_to_num(signs * np.fmax.reduce(signs * features)))


def _get_common_encoder(examples: Sequence[PaperExample]) -> str:
    first = examples[0]
    if other := next((example for example in examples if example.encoder != first.encoder), None):
        raise DercastError(
            f"{first.id} has embeddings from {first.encoder} and {other.id} from {other.encoder}; "
            "train a model for each encoder",
            code="incompatible_embeddings",
            parameter="embeddings",
        )
    return first.encoder
