"""Two voice activity detectors: Silero, which is robust to noise, and WebRTC's, which is not."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dercast.audio import SAMPLE_RATE, AudioBuffer, Samples
from dercast.core.intervals import Segments, as_segments, find_true_runs, merge_intervals
from dercast.core.types import BoolArray, FloatArray
from dercast.pretrained.runtime import InferenceRuntime

SILERO_CHUNK_SAMPLES = 512
SILERO_CONTEXT_SAMPLES = 64
WEBRTC_FRAME_SAMPLES = 480

_CHUNKS_PER_CALL = 256
_MIN_SPEECH_SECONDS, _MIN_SILENCE_SECONDS, _PADDING_SECONDS = 0.25, 0.1, 0.03


class SileroStream:
    """Silero's recurrent state over one signal. It runs on the CPU, as the state makes it sequential."""

    def __init__(self, runtime: InferenceRuntime, *, robust_frontend: bool = False) -> None:
        variant = "robust" if robust_frontend else "published"
        self._session = runtime.get_session("silero", variant, cpu_only=True)
        self._hidden_state: FloatArray = np.zeros((1, 1, 128), np.float32)
        self._cell_state: FloatArray = self._hidden_state

    def process_block(self, samples: Samples) -> FloatArray:
        """Return the speech probability of each chunk that follows the first `SILERO_CONTEXT_SAMPLES`."""
        chunks = sliding_window_view(samples, SILERO_CONTEXT_SAMPLES + SILERO_CHUNK_SAMPLES)
        padded_chunks = np.pad(chunks[::SILERO_CHUNK_SAMPLES], ((0, 0), (0, 64)), "reflect")
        frames = sliding_window_view(padded_chunks, 256, axis=1)[:, ::128]
        probabilities, self._hidden_state, self._cell_state = self._session(
            frames=frames.copy(), h=self._hidden_state, c=self._cell_state
        )
        return probabilities


def run_silero(runtime: InferenceRuntime, audio: AudioBuffer, *, robust_frontend: bool = False) -> FloatArray:
    """Return the speech probability of each 32 ms."""
    stream = SileroStream(runtime, robust_frontend=robust_frontend)
    chunk_count = -(-audio.sample_count // SILERO_CHUNK_SAMPLES)
    probabilities = np.zeros(chunk_count, np.float32)
    for first in range(0, chunk_count, _CHUNKS_PER_CALL):
        last = min(first + _CHUNKS_PER_CALL, chunk_count)
        start, stop = first * SILERO_CHUNK_SAMPLES - SILERO_CONTEXT_SAMPLES, last * SILERO_CHUNK_SAMPLES
        samples = audio.read_normalized(start, stop, 1) if robust_frontend else audio.read(start, stop)
        probabilities[first:last] = stream.process_block(samples)
    return probabilities


def binarize_speech(probabilities: FloatArray, duration: float, threshold: float = 0.5) -> Segments:
    """Apply Silero's hysteresis: speech starts at `threshold`, and ends after 0.1 s at 0.15 below it."""
    chunk_seconds = SILERO_CHUNK_SAMPLES / SAMPLE_RATE
    segments: list[tuple[float, float]] = []
    speech_start = silence_start = None
    for index, probability in enumerate(probabilities.tolist()):
        time = index * chunk_seconds
        if probability >= threshold:
            speech_start, silence_start = time if speech_start is None else speech_start, None
        elif speech_start is not None and probability < max(threshold - 0.15, 0.01):
            silence_start = time if silence_start is None else silence_start
            if time - silence_start >= _MIN_SILENCE_SECONDS:
                segments.append((speech_start, silence_start))
                speech_start = silence_start = None
    if speech_start is not None:
        segments.append((speech_start, duration))
    padded = [
        (start - _PADDING_SECONDS, end + _PADDING_SECONDS)
        for start, end in segments
        if end - start > _MIN_SPEECH_SECONDS
    ]
    return merge_intervals(as_segments(padded).clip(0, duration))


def run_webrtc_vad(audio: AudioBuffer) -> BoolArray:
    """Return WebRTC's decision, in mode 1, for each complete 30 ms frame."""
    import webrtcvad

    detector = webrtcvad.Vad(1)
    end = audio.sample_count - audio.sample_count % WEBRTC_FRAME_SAMPLES
    block_samples = 1000 * WEBRTC_FRAME_SAMPLES
    decisions: list[bool] = []
    for start in range(0, end, block_samples):
        samples = audio.read(start, min(start + block_samples, end))
        frames = np.rint(samples * 32768).clip(-32768, 32767).astype("<i2").reshape(-1, WEBRTC_FRAME_SAMPLES)
        decisions += [detector.is_speech(frame.tobytes(), SAMPLE_RATE) for frame in frames]
    return np.array(decisions, dtype=bool)


def detect_webrtc_speech(audio: AudioBuffer) -> Segments:
    return as_segments(find_true_runs(run_webrtc_vad(audio)) * WEBRTC_FRAME_SAMPLES / SAMPLE_RATE)
