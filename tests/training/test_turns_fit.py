import runpy
from pathlib import Path

import numpy as np
import pytest

from dercast.core.turns import Turns
from dercast.error_models.registry import load_model
from dercast.error_models.turns import TurnStatistics
from dercast.training.turns import (
    TurnsExample,
    convert_to_transcript,
    predict_out_of_fold,
    train_fold_models,
    train_turns_model,
)

PYANNOTE_FRAME_SECONDS = 10 / 589


def generate_turns(seed, median_duration, count=60):
    """Return three speakers' turns, with pauses and overlap, on pyannote's frame grid."""
    rng = np.random.default_rng(seed)
    durations = rng.lognormal(np.log(median_duration), 0.8, count)
    starts = 2 + np.cumsum(np.r_[0, np.maximum(durations[:-1] + rng.normal(0.2, 0.5, count - 1), 0.1)])
    frames = np.rint(np.column_stack([starts, starts + durations]) / PYANNOTE_FRAME_SECONDS)
    segments = (frames * PYANNOTE_FRAME_SECONDS).round(3).tolist()
    return Turns.from_tuples((start, end, f"s{rng.integers(3)}") for start, end in segments)


def compute_metrics(examples, predictions):
    """Return Pearson's r, the MAE and the coverage."""
    true_der = np.array([example.der for example in examples])
    der, low, high = np.array([(prediction.der, *prediction.interval) for prediction in predictions]).T
    return (
        np.corrcoef(der, true_der)[0, 1],
        np.abs(der - true_der).mean(),
        np.mean((low <= true_der) & (true_der <= high)),
    )


def test_transcript_has_no_overlap_and_no_pauses():
    turns = Turns.from_tuples([(0, 5, "a"), (1, 2, "b"), (4, 7, "b"), (9, 10, "a")])
    assert convert_to_transcript(turns) == Turns.from_tuples([(0, 5, "a"), (5, 9, "b"), (9, 10, "a")])


def test_model_learns_a_known_rule_and_covers_new_hypotheses(tmp_path):
    rng, examples = np.random.default_rng(0), []
    for seed, median_duration in enumerate(rng.uniform(1, 8, 200)):
        der = 0.5 / median_duration * rng.lognormal(0, 0.1)
        statistics = TurnStatistics.from_turns(generate_turns(seed, median_duration))
        examples.append(TurnsExample("x", "y", str(seed), statistics, (der / 4, 0, 3 * der / 4)))
    train_turns_model(examples[:120]).save(tmp_path / "model.dercast")
    model = load_model(tmp_path / "model.dercast")
    predictions = [model.predict_from_statistics(example.statistics) for example in examples[120:]]
    pearson, _, coverage = compute_metrics(examples[120:], predictions)
    assert pearson > 0.9
    assert 0.8 <= coverage < 1
    miss_fractions = [prediction.components[0] / prediction.der for prediction in predictions]
    assert np.median(miss_fractions) == pytest.approx(0.25, abs=0.02)


def test_training_is_accurate_on_the_published_hypotheses_of_the_builtin_model(corpus, monkeypatch):
    scripts_directory = Path(__file__).parents[2] / "scripts"
    monkeypatch.syspath_prepend(scripts_directory)
    examples = runpy.run_path(str(scripts_directory / "build_turns_model.py"))["load_training_examples"](
        corpus
    )
    builtin = load_model("turns-only")
    for example in examples[::50]:  # Each is a support vector, so its features have not changed.
        assert builtin.regression.predict(example.statistics.features).ood_distance < 1e-4
    subset = [example for example in examples if example.corpus in ("voxconverse", "msdwild")]
    pearson, mae, coverage = compute_metrics(subset, predict_out_of_fold(train_fold_models(examples), subset))
    assert pearson > 0.75
    assert mae < 0.082
    assert 0.87 < coverage < 0.93
