"""dercast's own speaker encoder, whose errors are independent of GE2E's.

It runs once over a recording and gives a vector for every 100 ms. The normalized sum over any set of frames
is their speaker embedding. scripts/train_speaker_encoder.py trains it.
"""

from pathlib import Path

import numpy as np

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.types import FloatArray
from dercast.pretrained.encoders import FRAME_SAMPLES, HOP_SAMPLES, TARGET_RMS, compute_mel_power
from dercast.pretrained.runtime import InferenceRuntime
from dercast.pretrained.session import InferenceSession

MODEL_PATH = Path(__file__).parents[1] / "data" / "frame-encoder.onnx"

_STEP_SAMPLES = SAMPLE_RATE // 10
_BLOCK_FRAMES = 200
_CONTEXT_FRAMES = 4  # Covers the receptive field, so the result does not depend on the blocks.


def embed_frames(runtime: InferenceRuntime, audio: AudioBuffer) -> FloatArray:
    """Return (frame_count, dimension) in float16. Frame k is centered at (k + 0.5) * 0.1 s."""
    session = runtime.loaded_models.get_or_compute(
        "frame-encoder", lambda: InferenceSession(MODEL_PATH.read_bytes(), runtime.device, 1)
    )
    frame_count = max(round(audio.duration / 0.1), 1)
    padding = _CONTEXT_FRAMES * _STEP_SAMPLES + (FRAME_SAMPLES - HOP_SAMPLES) // 2

    def embed_block(start: int) -> FloatArray:
        stop = min(start + _BLOCK_FRAMES, frame_count)
        samples = audio.read_normalized(
            start * _STEP_SAMPLES - padding, stop * _STEP_SAMPLES + padding, TARGET_RMS
        )
        vectors = session(mel_power=compute_mel_power(samples)[None])[0]
        return vectors[0, _CONTEXT_FRAMES:-_CONTEXT_FRAMES].astype(np.float16)

    return np.concatenate(runtime.map(embed_block, range(0, frame_count, _BLOCK_FRAMES), "embedding frames"))
