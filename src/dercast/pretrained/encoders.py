"""Speaker encoders: GE2E, and any ONNX file with WeSpeaker's inputs and outputs."""

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.embeddings import l2_normalize
from dercast.core.errors import DercastError
from dercast.core.types import FloatArray, IntArray
from dercast.pretrained.runtime import InferenceRuntime
from dercast.pretrained.session import InferenceSession

GE2E_MEAN_PATH = Path(__file__).parents[1] / "data" / "ge2e-centre.npy"
HOP_SAMPLES = 160
FRAME_SAMPLES = 400
TARGET_RMS = 10 ** (-30 / 20)

_FFT_BATCH_FRAMES = 200  # Fits the CPU cache.


class SpeakerEncoder(Protocol):
    name: str
    """Identifies the encoder's weights."""

    def compute_spectrogram(self, audio: AudioBuffer, start: int, frame_count: int) -> FloatArray:
        """Return (frames, bands), with a frame every 10 ms from sample `start`."""

    def normalize_spectrogram(self, spectrogram: FloatArray) -> FloatArray:
        """Normalize one window of the spectrogram as the model expects."""

    def split_frames(self, frame_indices: IntArray) -> list[IntArray]:
        """Split one local speaker's frames into the sub-segments that are embedded."""

    def embed_subsegments(self, subsegments: Sequence[FloatArray]) -> FloatArray:
        """Return (sub-segments, dimensions) unit vectors for (frames, bands) inputs."""


def load_encoder(runtime: InferenceRuntime, embedder: str) -> SpeakerEncoder:
    """`embedder` is "ge2e", "wespeaker" or the path of an ONNX file."""
    return runtime.loaded_models.get_or_compute(
        ("encoder", embedder),
        lambda: Ge2eEncoder(runtime) if embedder == "ge2e" else FilterbankEncoder(runtime, embedder),
    )


class Ge2eEncoder:
    name = "ge2e"
    _SUBSEGMENT_FRAMES = 160
    # A sub-segment needs nearly 1 MB, so the hundreds that a small step produces run in several batches.
    _MAX_SINGLE_BATCH_SIZE, _BATCH_SIZE = 128, 32

    def __init__(self, runtime: InferenceRuntime, *, quantized: bool = True, centered: bool = True) -> None:
        """`quantized` uses int8 weights, on the CPU only. `centered` subtracts the mean embedding."""
        self._session = runtime.get_session(
            "ge2e", "int8" if quantized and runtime.device == "cpu" else "float32"
        )
        # Without centering, GE2E's cosine similarities are all high.
        self._mean = np.load(GE2E_MEAN_PATH) if centered else np.float32(0)

    def compute_spectrogram(self, audio: AudioBuffer, start: int, frame_count: int) -> FloatArray:
        stop = start + (frame_count - 1) * HOP_SAMPLES + FRAME_SAMPLES // 2
        return compute_mel_power(audio.read_normalized(start - FRAME_SAMPLES // 2, stop, TARGET_RMS))

    def normalize_spectrogram(self, spectrogram: FloatArray) -> FloatArray:
        return spectrogram

    def split_frames(self, frame_indices: IntArray) -> list[IntArray]:
        return np.array_split(
            frame_indices, max(1, round(len(frame_indices) / self._SUBSEGMENT_FRAMES + 0.2))
        )

    def embed_subsegments(self, subsegments: Sequence[FloatArray]) -> FloatArray:
        mel = np.stack([np.resize(frames, (self._SUBSEGMENT_FRAMES, 40)) for frames in subsegments], axis=1)
        count = len(subsegments)
        batch_size = count if count <= self._MAX_SINGLE_BATCH_SIZE else self._BATCH_SIZE
        vectors = [self._session(mel=mel[:, i : i + batch_size])[0] for i in range(0, count, batch_size)]
        return l2_normalize(l2_normalize(np.concatenate(vectors)) - self._mean)


def compute_mel_power(samples: FloatArray) -> FloatArray:
    """Return (frames, 40) Slaney mel bands of linear power."""
    window = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)
    frames = sliding_window_view(samples, FRAME_SAMPLES)[::HOP_SAMPLES]
    power = np.empty((len(frames), FRAME_SAMPLES // 2 + 1), np.float32)
    for start in range(0, len(frames), _FFT_BATCH_FRAMES):
        rows = slice(start, start + _FFT_BATCH_FRAMES)
        # NumPy transforms in double precision anyway, and is faster with float64 input.
        spectrum = np.fft.rfft((frames[rows] * window).astype(np.float64)).astype(np.complex64)
        power[rows] = spectrum.real**2 + spectrum.imag**2
    return np.asarray(power @ _build_mel_filters())


@cache
def _build_mel_filters() -> FloatArray:
    # Slaney's scale is linear up to 1 kHz (mel 15) and logarithmic above.
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, 42)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    bins = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins, edges[n : n + 3], [0, 2 / (edges[n + 2] - edges[n]), 0]) for n in range(40)]
    return np.array(triangles, np.float32).T


class FilterbankEncoder:
    """A model with the input "feats", (batch, frames, 80) Kaldi filterbanks, and the output "embs"."""

    _BATCH_SIZE = 8

    def __init__(self, runtime: InferenceRuntime, embedder: str) -> None:
        if embedder == "wespeaker":
            self.name, self._session = embedder, runtime.get_session(embedder)
            return
        path = Path(embedder)
        if not path.is_file():
            raise _build_embedder_error(embedder, "no such embedder; pass ge2e, wespeaker or an ONNX file")
        graph = path.read_bytes()
        self.name = f"{path.stem}@{hashlib.sha256(graph).hexdigest()[:12]}"
        try:
            self._session = InferenceSession(graph, runtime.device)
            _batch_size, _dimensions = self._run_batch(np.zeros((1, 100, 80), np.float32)).shape
        except DercastError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise _build_embedder_error(
                embedder,
                "not a speaker encoder; pass an ONNX file with the input 'feats' (batch, frames, 80) "
                "and the output 'embs' (batch, dimensions)",
            ) from error

    def compute_spectrogram(self, audio: AudioBuffer, start: int, frame_count: int) -> FloatArray:
        import kaldi_native_fbank as kaldi

        options = kaldi.FbankOptions()
        options.frame_opts.dither = 0.0
        options.frame_opts.window_type = "hamming"
        options.mel_opts.num_bins = 80
        filterbank = kaldi.OnlineFbank(options)
        last_start = min(
            start + (frame_count - 1) * HOP_SAMPLES, max(audio.sample_count - FRAME_SAMPLES, start)
        )
        filterbank.accept_waveform(
            SAMPLE_RATE, (audio.read(start, last_start + FRAME_SAMPLES) * 32768).tolist()
        )
        return np.array([filterbank.get_frame(n) for n in range(filterbank.num_frames_ready)], np.float32)

    def normalize_spectrogram(self, spectrogram: FloatArray) -> FloatArray:
        return np.asarray(spectrogram - spectrogram.mean(axis=0))

    def split_frames(self, frame_indices: IntArray) -> list[IntArray]:
        return [frame_indices]

    def embed_subsegments(self, subsegments: Sequence[FloatArray]) -> FloatArray:
        batch_size = self._BATCH_SIZE if len(set(map(len, subsegments))) == 1 else 1
        batches = batched(subsegments, batch_size, strict=False)
        return l2_normalize(np.concatenate([self._run_batch(np.stack(batch)) for batch in batches]))

    def _run_batch(self, features: FloatArray) -> FloatArray:
        return self._session(feats=features)[self._session.output_names.index("embs")]


def _build_embedder_error(embedder: str, message: str) -> DercastError:
    return DercastError(f"{embedder}: {message}", code="invalid_model", parameter="embedder", value=embedder)
