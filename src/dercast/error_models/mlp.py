"""The ensemble of multilayer perceptrons that classifies each row of a feature matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.mlp import Layers, compute_activations, compute_sigmoid, compute_softmax, standardize
from dercast.core.types import BoolArray, FloatArray
from dercast.error_models.serialization import InvalidModelError, get_array, get_layers, serialize_layers
from dercast.features.frames import FeatureMatrix

# The outputs of each head, which predicts one scoring protocol.
# The first four are a softmax over the row's speaker; the last two are sigmoids.
CORRECT, FALSE_ALARM, CONFUSION, UNSCORED, MISS, ANY_ERROR = range(6)
OUTPUT_COUNT = 6
MAX_MISSED_SPEAKERS = 3.0
"""The `MISS` output is a fraction of this many speakers in one frame."""

_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Ensemble:
    features: list[str]
    feature_mean: FloatArray
    feature_scale: FloatArray
    members: Sequence[Layers]

    @classmethod
    def from_arrays(cls, features: list[str], arrays: Mapping[str, FloatArray], head_count: int) -> Self:
        """Invert `to_arrays`, or raise `InvalidModelError`."""
        member_count = len(get_array(arrays, "weights0", (None, None, None)))
        if not member_count:
            raise InvalidModelError("array 'weights0' has no ensemble members")
        layers = get_layers(arrays, "", len(features), head_count * OUTPUT_COUNT, (member_count,))
        return cls(
            features,
            get_array(arrays, "feature_mean", (len(features),)),
            get_array(arrays, "feature_scale", (len(features),), positive=True),
            [
                [(weights[index], biases[index]) for weights, biases in layers]
                for index in range(member_count)
            ],
        )

    def to_arrays(self) -> dict[str, FloatArray]:
        layers = [tuple(map(np.stack, zip(*layer, strict=True))) for layer in zip(*self.members, strict=True)]
        stacked = serialize_layers("", [(weights, biases) for weights, biases in layers])
        return {"feature_mean": self.feature_mean, "feature_scale": self.feature_scale} | stacked

    def select_head(self, head: int) -> Self:
        """Return a copy with that head only."""
        outputs = slice(head * OUTPUT_COUNT, (head + 1) * OUTPUT_COUNT)
        members = [
            [*hidden, (weights[:, outputs], biases[outputs])] for *hidden, (weights, biases) in self.members
        ]
        return replace(self, members=members)

    def standardize_features(self, names: list[str], values: FloatArray) -> FloatArray:
        """Select this model's columns of (row_count, len(names)) `values`, as z-scores clipped to ±5."""
        if names != self.features:
            if unknown := set(self.features) - set(names):
                raise DercastError(
                    f"the model requires the unknown feature {min(unknown)!r}; upgrade dercast",
                    code="invalid_model",
                )
            values = values[:, [names.index(name) for name in self.features]]
        return standardize(values, self.feature_mean, self.feature_scale)

    def predict_rows(self, names: list[str], values: FloatArray, has_speaker: BoolArray) -> FloatArray:
        """Return (row_count, head_count, OUTPUT_COUNT) probabilities, averaged over the members."""
        inputs = self.standardize_features(names, values)
        logits = (compute_activations(layers, inputs)[-1] for layers in self.members)
        return np.asarray(np.mean([compute_probabilities(one, has_speaker) for one in logits], axis=0))

    def predict_frames(self, matrix: FeatureMatrix) -> FloatArray:
        """Return (row_count, head_count, OUTPUT_COUNT) probabilities, averaged over the augmentations."""
        has_speaker = matrix.index.speaker_indices >= 0
        blocks = []
        for rows in np.split(np.arange(len(has_speaker)), range(_BATCH_ROWS, len(has_speaker), _BATCH_ROWS)):
            predictions = [
                self.predict_rows(matrix.names, values, has_speaker[rows]) for values in matrix.get_rows(rows)
            ]
            blocks.append(np.mean(predictions, axis=0))
        return np.concatenate(blocks)


def compute_probabilities(logits: FloatArray, has_speaker: BoolArray) -> FloatArray:
    """Return (row_count, head_count, OUTPUT_COUNT). The softmax outputs are 0 in rows without a speaker."""
    # With the outputs first, NumPy reduces over them many times faster.
    outputs = np.ascontiguousarray(
        logits.reshape(len(logits), logits.shape[1] // OUTPUT_COUNT, OUTPUT_COUNT).transpose(2, 1, 0)
    )
    outputs[:MISS] = compute_softmax(outputs[:MISS], axis=0) * has_speaker
    outputs[MISS:] = compute_sigmoid(outputs[MISS:])
    return outputs.transpose(2, 1, 0)


def compute_expected_errors(probabilities: FloatArray) -> FloatArray:
    """Return (row_count, 3) expected miss, false alarm and confusion, in speakers."""
    return np.asarray(probabilities[:, [MISS, FALSE_ALARM, CONFUSION]] * [MAX_MISSED_SPEAKERS, 1, 1])


def compute_error_rates(probabilities: FloatArray) -> tuple[float, FloatArray]:
    """Return the reference speaker time in frames, and the rates of miss, false alarm and confusion."""
    errors = compute_expected_errors(probabilities).sum(axis=0)
    total = max(float(probabilities[:, CORRECT].sum(dtype=np.float64) + errors[0] + errors[2]), 1e-6)
    return total, errors / total
