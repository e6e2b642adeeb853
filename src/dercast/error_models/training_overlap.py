"""Content fingerprints that identify a model's training recordings under any file name."""

import hashlib

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE
from dercast.core.turns import Turns
from dercast.error_models.serialization import ModelFile

TRAINING_OVERLAP_NOTE = (
    "the model was trained on this recording, so it is more accurate here than on new ones"
)

_BLOCK_SAMPLES = 60 * SAMPLE_RATE
_DIGEST_LENGTH = 16
_MIN_REFERENCE_BOUNDARIES = 4


def compute_audio_fingerprint(analysis: AudioAnalysis) -> str:
    """Hash the decoded samples at 16 bits, so that neither the container nor its tags matter."""
    audio, digest = analysis.audio, hashlib.sha256()
    for start in range(0, audio.sample_count, _BLOCK_SAMPLES):
        samples = audio.read(start, min(start + _BLOCK_SAMPLES, audio.sample_count))
        digest.update(np.rint(samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return digest.hexdigest()[:_DIGEST_LENGTH]


def compute_reference_fingerprint(reference: Turns) -> str | None:
    """Hash the turn boundaries in milliseconds, which identify a recording after lossy re-encoding.

    Returns None if too few are off the 0.5 s grid, since unrelated references may then be equal.
    """
    boundaries_ms = np.unique(np.rint(reference.segments * 1000).astype("<i8"))
    if np.count_nonzero(boundaries_ms % 500) < _MIN_REFERENCE_BOUNDARIES:
        return None
    return hashlib.sha256(boundaries_ms.tobytes()).hexdigest()[:_DIGEST_LENGTH]


def compute_training_fingerprints(analysis: AudioAnalysis, reference: Turns) -> tuple[str, ...]:
    return tuple(
        filter(None, (compute_audio_fingerprint(analysis), compute_reference_fingerprint(reference)))
    )


def is_training_audio(file: ModelFile, analysis: AudioAnalysis) -> bool:
    fingerprints = file.training_fingerprints
    return bool(fingerprints) and analysis.get_derived(compute_audio_fingerprint) in fingerprints
