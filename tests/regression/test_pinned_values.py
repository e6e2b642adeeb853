"""Feature values, estimates and scores on the bundled example."""

import numpy as np
import pytest

import dercast
from dercast.error_models import localization
from dercast.error_models.registry import load_model
from dercast.error_models.turns import TurnStatistics
from dercast.features.frames import extract_frame_features
from dercast.features.inputs import EstimationInput

# Quantized inference differs slightly between processors.
RATE_TOLERANCE = 1e-3
FEATURE_TOLERANCE = 5e-3
PROTOCOLS = {
    "default": {},
    "collar": {"collar": 0.25},
    "skip_overlap": {"skip_overlap": True},
    "md-eval": {"collar": 0.25, "convention": "md-eval"},
    "pyannote": {"collar": 0.25, "convention": "pyannote"},
}


@pytest.fixture(scope="module")
def hypotheses(example):
    [reference] = dercast.convert(example.with_suffix(".rttm")).values()
    [vendor] = dercast.convert(example.with_name("vendor.rttm")).values()
    delayed = [(start + 0.6, end + 0.6, speaker) for start, end, speaker, _ in reference]
    return {
        "vendor": vendor,
        "reference": reference,
        "merged": dercast.Turns.from_tuples((start, end, "all") for start, end, *_ in reference),
        "delayed": dercast.Turns.from_tuples(delayed[:-3]),
    }


@pytest.fixture(scope="module")
def analysis(example):
    return dercast.Estimator().analyse(example)


@pytest.fixture(autouse=True)
def keep_short_regions(monkeypatch):
    """The pins include regions of any length."""
    monkeypatch.setattr(localization, "MIN_REGION_SECONDS", 0.01)


def assert_estimates_match(estimator, analysis, hypotheses, expected_estimates, model_name):
    for name, turns in hypotheses.items():
        expected = expected_estimates[f"{model_name}/{name}"]
        estimate = estimator.judge(analysis, turns, id="meeting", hypothesis=name)
        assert estimate.model == expected["model"]
        assert estimate.total == pytest.approx(expected["total"], rel=RATE_TOLERANCE), name
        for key in ("der", "interval", "miss", "false_alarm", "confusion"):
            assert getattr(estimate, key) == pytest.approx(expected[key], abs=RATE_TOLERANCE), (name, key)
        turn_risks = [turn.risk for turn in estimate.turns or () if turn.risk is not None]
        assert turn_risks == pytest.approx(expected["turn_risks"], abs=0.01), name
        region_seconds = sum(region.end - region.start for region in estimate.regions or ())
        assert region_seconds == pytest.approx(expected["region_seconds"], abs=0.25), name


@pytest.mark.parametrize("model_name", ["adapted", "paper", "turns-only"])
def test_format1_model_estimates(model_name, format1_directory, analysis, hypotheses, load_expected):
    estimator = dercast.Estimator(format1_directory / f"{model_name}.dercast")
    analysis = None if model_name == "turns-only" else analysis
    assert_estimates_match(estimator, analysis, hypotheses, load_expected("estimates"), model_name)


@pytest.mark.parametrize("model_name", ["default", "paper", "turns-only"])
def test_builtin_model_estimates(model_name, analysis, hypotheses, load_expected):
    """The only pins that change when a built-in model is retrained."""
    estimator = dercast.Estimator("paper" if model_name == "paper" else "default")
    analysis = None if model_name == "turns-only" else analysis
    assert_estimates_match(estimator, analysis, hypotheses, load_expected("builtin_estimates"), model_name)


def test_frame_features(format1_directory, analysis, hypotheses, load_expected):
    expected = load_expected("features")
    feature_names = load_model(format1_directory / "adapted.dercast").file.features
    matrix = extract_frame_features(EstimationInput.from_hypothesis(analysis, hypotheses["vendor"]))
    values = matrix.get_rows(np.arange(len(matrix.index.frame_indices))).astype(float)[
        ..., [matrix.names.index(name) for name in feature_names]
    ]
    assert list(values.shape) == expected["frame_shape"]
    for key, statistic in (("frame_means", np.mean), ("frame_standard_deviations", np.std)):
        actual = dict(zip(feature_names, statistic(values, axis=(0, 1)), strict=True))
        pinned = dict(zip(feature_names, expected[key], strict=True))
        assert actual == pytest.approx(pinned, abs=FEATURE_TOLERANCE), key


def test_turn_statistics(format1_directory, hypotheses, load_expected):
    feature_names = load_model(format1_directory / "turns-only.dercast").file.features
    features = TurnStatistics.from_turns(hypotheses["vendor"]).features
    expected = load_expected("features")["turns"]
    assert [features[name] for name in feature_names] == pytest.approx(expected, abs=1e-5)


def test_paper_features(format1_directory, analysis, hypotheses, load_expected):
    estimator = dercast.Estimator(format1_directory / "paper.dercast")
    estimate = estimator.judge(analysis, hypotheses["vendor"], id="meeting", hypothesis="vendor")
    assert dict(estimate.features) == pytest.approx(load_expected("features")["paper"], abs=FEATURE_TOLERANCE)


@pytest.mark.parametrize("protocol_name", PROTOCOLS)
def test_scores(protocol_name, hypotheses, load_expected):
    for name, turns in hypotheses.items():
        expected = load_expected("scores")[f"{protocol_name}/{name}"]
        scores = dercast.score(hypotheses["reference"], turns, **PROTOCOLS[protocol_name])
        assert {key: getattr(scores, key) for key in expected} == pytest.approx(expected, abs=1e-5), name
