"""Hypothesis augmentation: many hypotheses for a labeled recording from one analysis of its audio."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from dercast.analysis import NON_OVERLAPPING_STEP, AudioAnalysis
from dercast.core.embeddings import l2_normalize
from dercast.core.intervals import compute_cumulative_duration, contains_times, merge_intervals
from dercast.core.turns import Turns
from dercast.core.types import FloatArray
from dercast.diarization import DiarizationPipeline, spectral
from dercast.diarization.aggregation import aggregate_windows, build_turns
from dercast.diarization.clustering import AgglomerativeClustering, ClusteringConfig
from dercast.pretrained.embedding import LocalSpeakerEmbeddings
from dercast.pretrained.segmentation import FRAME_SECONDS, LOCAL_SPEAKER_COUNT
from dercast.pretrained.vad import binarize_speech
from dercast.training.corruptions import (
    Corruption,
    Speech,
    apply_corruptions,
    copy_labels,
    duplicate_turns,
    jitter_boundaries,
    merge_main_speakers,
    sample_corruptions,
    simulate_transcript,
    split_speaker,
)

REALISTIC_WEIGHTS = {
    "light": 1.0,
    "light-retuned": 0.7,
    "pyannote-pipeline": 1.5,
    "wespeaker-pipeline": 1.5,
    "synthetic-agglomerative": 0.4,
    "synthetic-spectral": 0.4,
    "transcript": 0.7,
}
"""Training weights of the hypotheses that resemble a system's."""
HYPOTHESIS_WEIGHTS = REALISTIC_WEIGHTS | {
    "reference": 0.8,
    "near-reference": 0.4,
    "relabeled-reference": 0.5,
    "merged": 1.2,
    "split": 0.3,
    "corrupted-reference": 0.3,
    "corrupted-hypothesis": 0.3,
    "duplicated": 0.3,
}
"""Corruptions weigh little, because they are rare in practice and must not set the model's prior."""

type NamedHypotheses = list[tuple[str, Turns]]

_FINE_STEP_SECONDS = 2.5
_SYNTHETIC_DIMENSION = 24


def run_systems(
    analysis: AudioAnalysis, reference: Turns, seed: int, fine_step_fraction: float
) -> NamedHypotheses:
    """Run the built-in pipelines, and the same algorithms on synthetic embeddings. Names repeat.

    `fine_step_fraction` of all seeds use overlapping segmentation windows, which costs four times as much.
    """
    rng, reference_speech = np.random.default_rng(seed), _list_segments(reference)
    if not reference_speech:
        return []
    has_fine_step = rng.random() < fine_step_fraction
    step = _FINE_STEP_SECONDS if has_fine_step else NON_OVERLAPPING_STEP
    pipelines = {
        "light": DiarizationPipeline(),
        "light-retuned": DiarizationPipeline(threshold=rng.uniform(0.65, 1.2)),
    }
    if has_fine_step and rng.random() < 0.5:
        pipelines["pyannote-pipeline"] = DiarizationPipeline("pyannote", step=step)
    elif has_fine_step or rng.random() < 0.25:
        pipelines["wespeaker-pipeline"] = DiarizationPipeline("wespeaker")
    return [
        *((name, pipeline(analysis).turns) for name, pipeline in pipelines.items()),
        *(
            (
                "synthetic-agglomerative",
                _diarize_synthetic_agglomerative(analysis, reference_speech, step, rng),
            )
            for _ in range(2)
        ),
        ("synthetic-spectral", _diarize_synthetic_spectral(analysis, reference_speech, rng)),
    ]


def corrupt_hypotheses(
    reference: Turns, hypotheses: Sequence[Turns], duration: float, seed: int
) -> NamedHypotheses:
    """Return the reference itself, and corrupted copies of it and of the systems' `hypotheses`."""
    rng, reference_speech = np.random.default_rng([seed, 1]), _list_segments(reference)
    if not (reference_speech and hypotheses):
        return []

    def sample_speech(reference_probability: float = 0.0) -> Speech:
        is_reference = rng.random() < reference_probability
        return (
            reference_speech
            if is_reference
            else _list_segments(hypotheses[int(rng.integers(len(hypotheses)))])
        )

    def sample_jitter() -> list[Corruption]:
        return [jitter_boundaries] if rng.random() < 0.4 else []

    variants: list[tuple[str, Speech, Sequence[Corruption]]] = [
        ("reference", reference_speech, []),
        ("relabeled-reference", reference_speech, [partial(copy_labels, sample_speech()), *sample_jitter()]),
        ("merged", sample_speech(0.6), [merge_main_speakers]),
        ("corrupted-reference", reference_speech, sample_jitter() + sample_corruptions(rng)),
        ("corrupted-hypothesis", sample_speech(), sample_corruptions(rng)),
        ("transcript", sample_speech(0.3), [jitter_boundaries, simulate_transcript]),
    ]
    occasional: list[tuple[str, Speech, Sequence[Corruption]]] = [
        ("near-reference", reference_speech, [jitter_boundaries]),
        ("split", sample_speech(0.6), [split_speaker]),
        ("duplicated", sample_speech(0.5), [duplicate_turns, *sample_jitter()]),
    ]
    variants += [variant for variant in occasional if rng.random() < 0.5]
    return [
        (name, build_turns(apply_corruptions(speech, corruptions, duration, rng), duration))
        for name, speech, corruptions in variants
    ]


def _list_segments(turns: Turns) -> Speech:
    return list(turns.get_speaker_segments().values())


def _synthesize_embeddings(
    analysis: AudioAnalysis, speaker_seconds: FloatArray, rng: Generator
) -> FloatArray:
    """Return (input_count, dimension) unit vectors that imitate an encoder independent of GE2E.

    A model trained only on GE2E's errors would treat every disagreement with GE2E as an error. Each speaker
    has a random direction, with more noise for short inputs and where GE2E's own embeddings are unstable.

    Args:
        speaker_seconds: (input_count, speaker_count) seconds of each reference speaker in each input.
    """
    input_count, speaker_count = speaker_seconds.shape

    def sample_directions(count: int) -> FloatArray:
        return l2_normalize(rng.normal(size=(count, _SYNTHETIC_DIMENSION)))

    ge2e = analysis.get_local_embeddings()
    is_same_speaker = ge2e.speaker_indices[1:] == ge2e.speaker_indices[:-1]
    similarities = (ge2e.vectors[1:] * ge2e.vectors[:-1]).sum(axis=1)[is_same_speaker]
    noise_level = rng.uniform(0.5, 1.5) * np.sqrt(1.05 - (similarities.mean() if len(similarities) else 0.6))
    common_component = rng.uniform(0, 1.3, (speaker_count, 1)) * _SYNTHETIC_DIMENSION**-0.5
    centroids = l2_normalize(sample_directions(speaker_count) + common_component)
    noise_scales = noise_level * (0.5 + 0.9 / np.sqrt(speaker_seconds.sum(axis=1, keepdims=True) + 0.1))
    noise = noise_scales * sample_directions(input_count)
    return l2_normalize(l2_normalize(speaker_seconds @ centroids) + noise).astype(np.float32)


def _diarize_synthetic_agglomerative(
    analysis: AudioAnalysis, reference_speech: Speech, step: float, rng: Generator
) -> Turns:
    segmentation = analysis.get_segmentation(step, robust_frontend=False)  # As external systems run it.
    times, active = segmentation.frame_times, segmentation.active
    local_indices = np.flatnonzero(active.any(axis=1))
    if not len(local_indices):
        return Turns()
    weights = active * np.where(active.sum(axis=2, keepdims=True) == 1, 1.0, 0.05) * FRAME_SECONDS
    speaker_seconds = np.column_stack(
        [np.einsum("wfl,wf->wl", weights, contains_times(rows, times)).ravel() for rows in reference_speech]
    )
    durations = weights.sum(axis=1).ravel()[local_indices]
    vectors = _synthesize_embeddings(analysis, speaker_seconds[local_indices], rng)
    segments = times[local_indices // LOCAL_SPEAKER_COUNT][:, [0, -1]].astype(np.float64)
    embeddings = LocalSpeakerEmbeddings(local_indices, segments, durations, durations > 0.2, vectors)
    # Clustering very short local speakers too produces errors that the built-in pipelines avoid.
    config = ClusteringConfig("centroid", min_duration=0.0, min_cluster_size=int(rng.choice([4, 12])))
    labels = AgglomerativeClustering(embeddings, config).assign_labels(rng.uniform(0.75, 1.05))
    return aggregate_windows(segmentation, local_indices, labels, analysis.duration)


def _diarize_synthetic_spectral(analysis: AudioAnalysis, reference_speech: Speech, rng: Generator) -> Turns:
    variant = rng.random()
    if variant < 0.65:
        speech = binarize_speech(
            analysis.silero_probabilities, analysis.duration, rng.choice([0.5, 0.5, 0.3])
        )
    elif variant < 0.8:
        speech = merge_intervals(DiarizationPipeline()(analysis).turns.segments, gap=rng.choice([0.0, 0.3]))
    elif variant < 0.9:
        speech = merge_intervals(np.vstack(reference_speech))
    else:
        speech = merge_intervals(analysis.webrtc_speech_segments, gap=0.2)
    subsegments = spectral.split_subsegments(speech, rng.choice([0.6, 0.75]))
    speaker_seconds = np.hstack(
        [np.diff(compute_cumulative_duration(segments, subsegments), axis=1) for segments in reference_speech]
    )
    labels = spectral.cluster_spectrally(_synthesize_embeddings(analysis, speaker_seconds, rng))
    return spectral.merge_subsegments(subsegments, labels, analysis.duration)
