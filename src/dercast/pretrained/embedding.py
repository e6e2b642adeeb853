"""Speaker embeddings of the local speakers in segmentation windows, or of arbitrary segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.embeddings import l2_normalize, sum_by_group
from dercast.core.intervals import Segments
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.pretrained.encoders import HOP_SAMPLES, SpeakerEncoder
from dercast.pretrained.runtime import InferenceRuntime
from dercast.pretrained.segmentation import LOCAL_SPEAKER_COUNT, WINDOW_SAMPLES, samples_to_frames

WindowEmbeddings = NDArray[np.void]
"""A structured array with a row for each sub-segment of one window: `_SUBSEGMENT_FIELDS` and "vector"."""

_SUBSEGMENT_FIELDS = [("speaker", "i1"), ("segment", "f8", 2), ("duration", "f4"), ("non_overlapped", "?")]
_MIN_FRAMES = 20  # A shorter input is tiled to 0.2 s.
_FRAMES_PER_WINDOW = WINDOW_SAMPLES // HOP_SAMPLES
_SEGMENTATION_FRAMES = samples_to_frames(np.arange(_FRAMES_PER_WINDOW) * HOP_SAMPLES)
_SAMPLES_PER_JOB = 4 * WINDOW_SAMPLES
_WINDOWS_PER_JOB = 8  # With more, a small step on a short recording would leave cores idle.


@dataclass(frozen=True)
class LocalSpeakerEmbeddings:
    """A row for each sub-segment of each window's local speakers."""

    speaker_indices: IntArray
    """(rows,): `LOCAL_SPEAKER_COUNT` times the window's index, plus the local speaker's."""
    segments: Segments
    """(rows, 2): the extent in seconds, including pauses."""
    durations: FloatArray
    """(rows,): the seconds of speech that were embedded."""
    non_overlapped: BoolArray
    """(rows,): whether that speech is free of overlap."""
    vectors: FloatArray
    """(rows, dimensions), of unit length."""

    @classmethod
    def from_windows(cls, windows: Sequence[WindowEmbeddings]) -> Self:
        rows = np.concatenate([window for window in windows if len(window)] or [_allocate_rows(0, 1)])
        window_indices = np.repeat(np.arange(len(windows)), [len(window) for window in windows])
        return cls(
            window_indices * LOCAL_SPEAKER_COUNT + rows["speaker"],
            *(
                np.ascontiguousarray(rows[name])
                for name in ("segment", "duration", "non_overlapped", "vector")
            ),
        )

    @cached_property
    def pooled(self) -> Self:
        """One row for each local speaker: the mean of its sub-segments, weighted by duration."""
        speaker_indices, first, group = np.unique(
            self.speaker_indices, return_index=True, return_inverse=True
        )
        last = np.r_[first[1:], len(group)][: len(first)] - 1
        return type(self)(
            speaker_indices,
            np.column_stack([self.segments[first, 0], self.segments[last, 1]]),
            np.bincount(group, self.durations).astype(np.float64),
            self.non_overlapped[first],
            l2_normalize(sum_by_group(self.vectors * self.durations[:, None], group, len(speaker_indices))),
        )


def _allocate_rows(row_count: int, dimensions: int) -> WindowEmbeddings:
    return np.zeros(row_count, [*_SUBSEGMENT_FIELDS, ("vector", "f4", (dimensions,))])


def embed_windows(
    runtime: InferenceRuntime,
    encoder: SpeakerEncoder,
    audio: AudioBuffer,
    windows: Sequence[tuple[int, BoolArray]],
) -> list[WindowEmbeddings]:
    """Embed the active local speakers of each (start sample, (frames, local speakers) activity)."""

    def run_job(job: Sequence[tuple[int, BoolArray]]) -> list[WindowEmbeddings]:
        origin = job[0][0]
        frame_count = (job[-1][0] - origin) // HOP_SAMPLES + _FRAMES_PER_WINDOW
        spectrogram = encoder.compute_spectrogram(audio, origin, frame_count)
        inputs, metadata, window_ends = [], [], []
        for start, active in job:
            frame_count = min(_FRAMES_PER_WINDOW, (audio.sample_count - start) // HOP_SAMPLES)
            window = spectrogram[(start - origin) // HOP_SAMPLES :][:frame_count]
            window = encoder.normalize_spectrogram(window) if len(window) else window
            for speaker, frames, non_overlapped in _select_frames(
                active[_SEGMENTATION_FRAMES[: len(window)]]
            ):
                for indices in encoder.split_frames(frames):
                    inputs.append(window[np.resize(indices, max(len(indices), _MIN_FRAMES))])
                    segment = (start + HOP_SAMPLES * np.array([indices[0], indices[-1] + 1])) / SAMPLE_RATE
                    metadata.append(
                        (speaker, segment, len(indices) * HOP_SAMPLES / SAMPLE_RATE, non_overlapped)
                    )
            window_ends.append(len(inputs))
        vectors = encoder.embed_subsegments(inputs) if inputs else np.zeros((0, 1))
        rows = _allocate_rows(*vectors.shape)
        rows[:] = [(*fields, vector) for fields, vector in zip(metadata, vectors, strict=True)]
        return np.split(rows, window_ends[:-1])

    groups = groupby(windows, lambda window: window[0] // _SAMPLES_PER_JOB)
    jobs = [job for _, group in groups for job in batched(group, _WINDOWS_PER_JOB, strict=False)]
    return [rows for results in runtime.map(run_job, jobs, "embedding") for rows in results]


def _select_frames(active: BoolArray) -> Iterator[tuple[int, IntArray, bool]]:
    """Yield each active local speaker, its frames, and whether they exclude overlap, as they do if enough."""
    exclusive = active & (active.sum(axis=1, keepdims=True) == 1)
    for speaker in np.flatnonzero(active.any(axis=0)).tolist():
        non_overlapped = bool(exclusive[:, speaker].sum() >= _MIN_FRAMES)
        yield speaker, np.flatnonzero((exclusive if non_overlapped else active)[:, speaker]), non_overlapped


def embed_segments(
    runtime: InferenceRuntime,
    encoder: SpeakerEncoder,
    audio: AudioBuffer,
    segments: Segments,
    frame_count: int,
) -> FloatArray:
    """Return unit vectors for sorted, short `segments`, each tiled to `frame_count` frames of 10 ms."""

    def run_job(frame_ranges: IntArray) -> FloatArray:
        origin = int(frame_ranges[0, 0])
        spectrogram = encoder.compute_spectrogram(
            audio, origin * HOP_SAMPLES, int(frame_ranges[:, 1].max()) - origin
        )
        shape = frame_count, spectrogram.shape[1]
        inputs = [np.resize(spectrogram[start:stop], shape) for start, stop in frame_ranges - origin]
        return encoder.embed_subsegments([encoder.normalize_spectrogram(frames) for frames in inputs])

    if not len(segments):
        return np.zeros((0, 1), np.float32)
    frame_ranges = np.rint(segments * SAMPLE_RATE / HOP_SAMPLES).astype(np.intp)
    job_indices = frame_ranges[:, 0] * HOP_SAMPLES // (2 * WINDOW_SAMPLES)
    jobs = np.split(frame_ranges, np.flatnonzero(np.diff(job_indices)) + 1)
    return np.concatenate(runtime.map(run_job, jobs, "embedding"))
