"""Speaker embeddings of time ranges, from an analysis's `frame_embeddings`."""

import numpy as np

from dercast.core.embeddings import l2_normalize
from dercast.core.intervals import Segments
from dercast.core.types import FloatArray
from dercast.features.frame_index import FRAME_SECONDS

_MIN_PART_FRAMES = 3


def embed_segments(frame_embeddings: FloatArray, segments: Segments) -> FloatArray:
    """Return (segment_count, dimension) unit vectors; zeros for a segment that contains no frame center."""
    sums = np.zeros((len(segments), frame_embeddings.shape[1]), np.float32)
    for index, (start, stop) in enumerate(np.rint(segments / FRAME_SECONDS).astype(int).tolist()):
        sums[index] = frame_embeddings[start:stop].sum(axis=0, dtype=np.float32)
    return l2_normalize(sums)


def find_split_time(frame_embeddings: FloatArray, start: float, end: float) -> float:
    """Return the time at which two speakers explain the frames from `start` to `end` best."""
    first_frame = round(start / FRAME_SECONDS)
    sums = frame_embeddings[first_frame : round(end / FRAME_SECONDS)].cumsum(axis=0, dtype=np.float32)
    if len(sums) < 2 * _MIN_PART_FRAMES:
        return (start + end) / 2
    left_sums = sums[_MIN_PART_FRAMES - 1 : -_MIN_PART_FRAMES]
    scores = np.linalg.norm(left_sums, axis=1) + np.linalg.norm(sums[-1] - left_sums, axis=1)
    return round((first_frame + _MIN_PART_FRAMES + int(scores.argmax())) * FRAME_SECONDS, 3)
