from dataclasses import replace

import numpy as np
import pytest

from dercast import DercastError, Estimator
from dercast.core.embeddings import Embeddings
from dercast.core.turns import Turns
from dercast.diarization import DiarizationPipeline
from dercast.features.inputs import EstimationInput
from dercast.features.separation import compute_separation
from dercast.formats import read_turns


@pytest.fixture(scope="module")
def estimator():
    return Estimator("paper")


@pytest.fixture(scope="module")
def analysis(estimator, example):
    return estimator.analyse(example)


@pytest.fixture(scope="module")
def estimate_turns(estimator, analysis):
    return lambda turns, **options: estimator.judge(
        analysis, turns, id="meeting", hypothesis="test", **options
    )


def test_empty_or_truncated_hypothesis_has_high_estimate(estimate_turns, example):
    [turns] = read_turns(example.with_suffix(".rttm")).values()
    estimate = estimate_turns(turns)
    assert estimate.der < 0.4
    assert estimate.total == pytest.approx(np.diff(turns.segments).sum(), rel=0.15)
    assert (estimate.miss, estimate.interval, estimate.turns) == (None, None, None)
    assert estimate_turns(Turns()).der == 1
    assert estimate_turns(Turns.from_tuples([(1, 3, "a")])).der > 0.9


def test_target_system_uses_its_own_embeddings(estimate_turns, analysis):
    diarization = DiarizationPipeline("wespeaker")(analysis)
    _, expected = compute_separation(EstimationInput.from_hypothesis(analysis, diarization))
    assert estimate_turns(diarization).features["silhouette"] == expected
    assert estimate_turns(diarization.turns).features["silhouette"] != expected
    light = DiarizationPipeline("light")(analysis)
    assert estimate_turns(light).der == estimate_turns(light.turns).der


def test_embeddings_of_another_encoder_are_rejected(estimate_turns, analysis):
    diarization = DiarizationPipeline("wespeaker")(analysis)
    embeddings = diarization.embeddings
    with pytest.raises(DercastError, match="trained on ge2e's embeddings, and these are other's"):
        estimate_turns(replace(diarization, embeddings=replace(embeddings, encoder="other")))
    with pytest.raises(DercastError, match="not trained on user embeddings"):
        estimate_turns(
            diarization.turns, embeddings=Embeddings(embeddings.vectors, embeddings.segments, "ge2e")
        )
