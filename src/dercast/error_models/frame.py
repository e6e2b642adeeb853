"""The default model. It classifies every frame; the DER, its components and the regions aggregate that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from dercast.core.mlp import Mlp
from dercast.core.types import FloatArray
from dercast.error_models.base import Prediction, ProtocolFields, SpeakerChange
from dercast.error_models.calibration import (
    AggregatePrediction,
    Calibration,
    select_ood_features,
    standardize_recording_features,
)
from dercast.error_models.localization import (
    compute_frame_errors,
    extract_turn_features,
    find_error_regions,
    find_turn_rows,
    predict_turn_risks,
)
from dercast.error_models.mlp import Ensemble
from dercast.error_models.serialization import InvalidModelError, ModelFile, get_mlp, serialize_mlp
from dercast.error_models.speaker_changes import build_speaker_changes, find_confused_parts
from dercast.error_models.suggestions import MIN_CANDIDATE_RISK, suggest_speakers
from dercast.features.augmentation import extract_augmentations
from dercast.features.frame_index import FRAME_SECONDS, FrameIndex
from dercast.features.frames import extract_frame_features
from dercast.features.inputs import EstimationInput
from dercast.features.linkage import PAIR_FEATURE_COUNT
from dercast.features.turn_candidates import CANDIDATE_FEATURE_COUNT, TurnCandidates, extract_turn_candidates

OOD_NOTE = (
    "this audio is out of distribution, unlike any in training (music, or a short clip), "
    "so the interval is wide"
)


@dataclass(frozen=True)
class FrameParameters:
    """Everything that is learned. The ensemble has one head for each scoring protocol."""

    ensemble: Ensemble
    calibration: Calibration
    linkage: Mlp | None
    """Scores pairs of clusters for the features. A model of format 1 has none."""
    candidate_scorer: Mlp | None
    """Scores a turn's candidate speakers. Without it, no speakers are suggested."""

    @classmethod
    def from_arrays(cls, features: list[str], arrays: Mapping[str, FloatArray], head_count: int) -> Self:
        """Invert `to_arrays`, or raise `InvalidModelError`."""
        linkage = get_mlp(arrays, "linkage", PAIR_FEATURE_COUNT)
        return cls(
            Ensemble.from_arrays(features, arrays, head_count),
            Calibration.from_arrays(features, arrays, head_count),
            linkage,
            get_mlp(arrays, "candidates", CANDIDATE_FEATURE_COUNT) if linkage else None,
        )

    def to_arrays(self) -> dict[str, FloatArray]:
        arrays = self.ensemble.to_arrays() | self.calibration.to_arrays()
        arrays |= serialize_mlp("linkage", self.linkage) | serialize_mlp("candidates", self.candidate_scorer)
        return {name: array.astype(np.float32) for name, array in arrays.items()}


class FrameModel:
    requires_audio: ClassVar[bool] = True
    predicts_components: ClassVar[bool] = True

    def __init__(self, file: ModelFile, protocol: ProtocolFields | None = None) -> None:
        """`protocol` is one of `file.protocols`; by default, the first."""
        if file.embedder != "ge2e":
            raise InvalidModelError(f"embedder is {file.embedder!r}, expected 'ge2e'")
        self.file = file
        self.parameters = FrameParameters.from_arrays(file.features, file.arrays, len(file.protocols))
        self._head = file.protocols.index(protocol or file.protocol)

    @property
    def suggests_speakers(self) -> bool:
        return self.parameters.candidate_scorer is not None

    def predict(self, inputs: EstimationInput) -> Prediction:
        ensemble, calibration = self.parameters.ensemble, self.parameters.calibration
        linkage, scorer = self.parameters.linkage, self.parameters.candidate_scorer
        matrix = extract_frame_features(inputs, linkage)
        index, heads = matrix.index, ensemble.predict_frames(matrix)
        first_rows = matrix.get_rows(np.arange(1))[:, 0]
        recording_features = standardize_recording_features(ensemble, matrix.names, first_rows)
        del matrix  # The largest arrays of a long recording.
        aggregate = AggregatePrediction.from_rows(heads[:, self._head], FRAME_SECONDS, recording_features)
        miss, false_alarm, confusion = aggregate.components.tolist()
        der = miss + false_alarm + confusion
        interval = calibration.intervals[self._head].predict_interval(der, aggregate.scale_features)
        is_ood = (
            calibration.compute_ood_distance(select_ood_features(recording_features))
            > calibration.ood_threshold
        )
        # Whether a speaker is correct does not depend on the protocol, and the first head scores all frames.
        turn_rows = find_turn_rows(inputs, index)
        # The confused parts of turns get risks and suggestions as if they were further turns.
        parts, turn_count = find_confused_parts(turn_rows, heads[:, 0]), len(turn_rows)
        span_rows = np.vstack([turn_rows, parts[:, 1:]])
        risks = predict_turn_risks(extract_turn_features(span_rows, heads[:, 0]), calibration.turn_weights)
        span_risks = tuple(None if np.isnan(risk) else round(risk, 4) for risk in risks.tolist())
        suggestions = None
        changes: tuple[SpeakerChange, ...] = ()
        if linkage and scorer:
            candidates = find_candidates(inputs, index, linkage, span_rows, risks)
            labels = list(inputs.speech_by_speaker)
            suggestions = suggest_speakers(candidates, scorer, span_risks, labels, set(inputs.turns.speakers))
            changes = build_speaker_changes(inputs.turns, index, turn_rows, parts, suggestions[turn_count:])
            suggestions = suggestions[:turn_count]
        threshold = float(calibration.region_threshold)
        return Prediction(
            total=aggregate.total,
            der=der,
            components=(miss, false_alarm, confusion),
            interval=(0.0, max(1.0, 2 * interval[1])) if is_ood else interval,
            frame_errors=compute_frame_errors(index, heads[:, 0]),
            regions=find_error_regions(index, heads[:, self._head], threshold, inputs.scored_intervals),
            turn_risks=span_risks[:turn_count],
            suggestions=suggestions,
            speaker_changes=changes,
            notes=(OOD_NOTE,) if is_ood else (),
        )


def find_candidates(
    inputs: EstimationInput, index: FrameIndex, linkage: Mlp, turn_rows: np.ndarray, risks: FloatArray
) -> TurnCandidates:
    """Describe the candidate speakers of the risky turns. `turn_rows` is from `find_turn_rows`."""
    [(acoustic, _, clusters, _)] = inputs.analysis.get_derived(extract_augmentations, linkage)
    assert clusters
    risky_rows = {
        turn: slice(*turn_rows[turn]) for turn in np.flatnonzero(risks >= MIN_CANDIDATE_RISK).tolist()
    }
    return extract_turn_candidates(
        index, acoustic, clusters, inputs.analysis.frame_embeddings, risky_rows, risks
    )
