"""Speaker embeddings with their segments, from a built-in diarizer or from the user."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.intervals import Segments
from dercast.core.types import FloatArray, IntArray, StrPath

MAX_FILE_BYTES = 4 << 30
_EXPECTED_ARRAYS = "'embeddings' (n, dimensions), 'start' and 'end' (n, in seconds)"


@dataclass(frozen=True, eq=False)
class Embeddings:
    vectors: FloatArray
    """(count, dimensions), of unit length."""
    segments: Segments
    """(count, 2), in seconds."""
    encoder: str
    """Identifies the encoder. A model trained on one encoder's vectors rejects another's."""
    labels: IntArray | None = None
    """(count,) clusters. If `None`, a vector belongs to the speaker with the most speech in its segment."""
    source: str = "embeddings"
    """The name for error messages."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], source: str = "embeddings") -> Self:
        """Read "embeddings", "start", "end" and optional "labels" and "encoder". NaN rows are dropped."""
        try:
            vectors = np.asarray(arrays["embeddings"], np.float32)
            segments = np.column_stack([arrays["start"], arrays["end"]]).astype(np.float64)
            labels = np.unique(arrays["labels"], return_inverse=True)[1] if "labels" in arrays else None
        except (KeyError, TypeError, ValueError) as error:
            raise _build_error(source, f"expected the numeric arrays {_EXPECTED_ARRAYS}") from error
        has_label_shape = labels is None or labels.shape == (len(segments),)
        if vectors.ndim != 2 or segments.shape != (len(vectors), 2) or not has_label_shape:
            raise _build_error(source, f"the arrays' shapes do not agree; expected {_EXPECTED_ARRAYS}")
        starts, ends = segments.T
        if not (np.isfinite(segments).all() and (starts >= 0).all() and (ends >= starts).all()):
            raise _build_error(
                source, "a time is negative or NaN, or a segment ends before it starts; fix it"
            )
        is_finite = np.isfinite(vectors).all(axis=1)
        # Model files store this default name.
        encoder = str(arrays.get("encoder", f"own-{vectors.shape[1]}"))
        labels = None if labels is None else labels[is_finite]
        return cls(l2_normalize(vectors[is_finite]), segments[is_finite], encoder, labels, source)


def load_embeddings(path: StrPath) -> Embeddings:
    """Read a .npz file with the arrays of `Embeddings.from_arrays`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise _build_error(path, "contains over 4 GiB; pass one recording's embeddings")
        with np.load(path, allow_pickle=False) as archive:
            return Embeddings.from_arrays(dict(archive), str(path))
    except (EOFError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise _build_error(path, f"cannot be read; save {_EXPECTED_ARRAYS} with numpy.savez") from error


def _build_error(source: StrPath, message: str) -> DercastError:
    return DercastError(f"{source}: {message}", code="invalid_embeddings", parameter="embeddings")


def l2_normalize(vectors: FloatArray) -> FloatArray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def sum_by_group(vectors: FloatArray, groups: IntArray, group_count: int) -> FloatArray:
    """Return the (group_count, dimensions) sums of `vectors`, whose group indices are `groups`."""
    sums = np.zeros((group_count, vectors.shape[1]), vectors.dtype)
    order = np.argsort(groups, kind="stable")
    nonempty_groups, first_indices = np.unique(groups[order], return_index=True)
    if len(nonempty_groups):
        sums[nonempty_groups] = np.add.reduceat(vectors[order], first_indices)
    return sums
