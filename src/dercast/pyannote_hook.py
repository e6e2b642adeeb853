"""Collect a pyannote.audio pipeline's embeddings through its hook, without importing pyannote."""

from typing import Any

import numpy as np

from dercast.core.embeddings import Embeddings
from dercast.core.errors import DercastError
from dercast.core.intervals import as_segments, find_true_runs


class PyannoteHook:
    """Pass it as `pipeline(audio, hook=hook)`, in version 3 or 4. It stores the latest call's outputs."""

    def __init__(self, encoder: str) -> None:
        """`encoder` names the pipeline's embedding model, so that an error model can reject another's."""
        self._encoder = encoder
        self._segmentation: Any = None
        self._vectors: Any = None

    def __call__(
        self, step: str, artifact: Any, file: Any = None, total: int | None = None, **_: Any
    ) -> None:
        if total is not None:  # A progress update.
            return
        if step == "segmentation":
            self._segmentation, self._vectors = artifact, None
        elif step == "embeddings":
            self._vectors = artifact

    @property
    def embeddings(self) -> Embeddings:
        return Embeddings.from_arrays(self.arrays())

    def arrays(self) -> dict[str, Any]:
        """Return arrays for `numpy.savez`, with a row for each active local speaker of each window.

        A row's segment is its longest non-overlapped one. The hook does not receive the clusters, so each row
        is later assigned to the hypothesis's speaker in that segment.
        """
        if self._segmentation is None:
            raise DercastError("the hook has received nothing; call pipeline(audio, hook=hook) first")
        active, windows = self._segmentation.data > 0.5, self._segmentation.sliding_window
        non_overlapped = active & (active.sum(axis=2, keepdims=True) == 1)
        # The pipeline stops before embedding if it finds no speech.
        vectors = np.zeros((0, 0, 1)) if self._vectors is None else self._vectors
        window_indices, speaker_indices = np.nonzero(active[: len(vectors)].any(axis=1))
        frame_ranges = []
        for window, speaker in zip(window_indices, speaker_indices, strict=True):
            activity = non_overlapped if non_overlapped[window, :, speaker].any() else active
            runs = find_true_runs(activity[window, :, speaker])
            frame_ranges.append(runs[np.diff(runs).argmax()])
        window_starts = windows.start + window_indices * windows.step
        starts, ends = as_segments(frame_ranges).T * windows.duration / active.shape[1] + window_starts
        vectors = vectors[window_indices, speaker_indices]
        return {"embeddings": vectors, "start": starts, "end": ends, "encoder": self._encoder}
