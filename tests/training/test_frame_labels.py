import numpy as np
import pytest

import dercast
from dercast.core.turns import Turns
from dercast.error_models import mlp
from dercast.features.frame_index import FRAME_SECONDS, FrameIndex
from dercast.features.inputs import EstimationInput
from dercast.formats import read_turns
from dercast.scoring import Protocol, score_recording
from dercast.training.frame_labels import compute_frame_labels


@pytest.mark.parametrize("protocol", [Protocol(), Protocol(0.25), Protocol(0, True)])
def test_targets_sum_to_the_scorers_seconds(example, protocol):
    reference = read_turns(example.with_suffix(".rttm"))["meeting"]
    hypothesis = Turns.from_tuples(
        (start + 0.7, end + 0.4, "John" if start > 35 else speaker) for start, end, speaker, _ in reference
    )
    inputs = EstimationInput.from_hypothesis(dercast.Estimator().analyse(example), hypothesis)
    labels = compute_frame_labels(inputs, FrameIndex.from_input(inputs), reference, protocol)
    frame_count, rates = mlp.compute_error_rates(labels.targets)
    score = score_recording(
        reference,
        hypothesis,
        uem=inputs.scored_intervals,
        collar=protocol.collar,
        skip_overlap=protocol.skip_overlap,
    )
    assert labels.rates * score.total == pytest.approx([score.miss, score.false_alarm, score.confusion])
    expected = [getattr(score, name) for name in ("total", "miss", "false_alarm", "confusion")]
    assert np.r_[1, rates] * frame_count * FRAME_SECONDS == pytest.approx(expected, abs=0.7)
