"""Everything that depends on the audio alone, computed lazily and once."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dercast.audio import AudioBuffer
from dercast.core.intervals import Segments
from dercast.core.types import FloatArray
from dercast.pretrained import InferenceRuntime, vad
from dercast.pretrained.dnsmos import DnsmosWindow, score_window
from dercast.pretrained.embedding import LocalSpeakerEmbeddings, embed_segments, embed_windows
from dercast.pretrained.encoders import SpeakerEncoder, load_encoder
from dercast.pretrained.frame_encoder import embed_frames
from dercast.pretrained.runtime import ComputeOnceCache
from dercast.pretrained.segmentation import Segmentation, compute_window_starts, run_segmentation

AnalysisCache = dict[str, NDArray[Any]]
"""Model outputs under opaque keys. `numpy.savez` can store it without pickling."""

NON_OVERLAPPING_STEP = 10.0
"""The window step, in seconds, at which the models process each sample once."""


class AudioAnalysis:
    """Shared by the diarizers and by the estimate of every hypothesis. Thread-safe."""

    def __init__(self, audio: AudioBuffer, runtime: InferenceRuntime) -> None:
        self.audio = audio
        self.runtime = runtime
        self.duration = audio.duration
        self._cache = ComputeOnceCache()
        # Circular shifts share this dictionary, each under its own prefix.
        self._model_outputs: AnalysisCache = {}
        self._key_prefix = ""

    @property
    def silero_probabilities(self) -> FloatArray:
        """The speech probability of each 32 ms."""
        return self._get_silero_probabilities(robust_frontend=False)

    @property
    def robust_silero_probabilities(self) -> FloatArray:
        """The same, from a variant of Silero that is less sensitive to level and codec."""
        return self._get_silero_probabilities(robust_frontend=True)

    @property
    def silero_speech_segments(self) -> Segments:
        return self._cache.get_or_compute(
            "silero_speech_segments", lambda: vad.binarize_speech(self.silero_probabilities, self.duration)
        )

    @property
    def webrtc_speech_segments(self) -> Segments:
        return self._cache.get_or_compute(
            "webrtc_speech_segments", lambda: vad.detect_webrtc_speech(self.audio)
        )

    @property
    def frame_embeddings(self) -> FloatArray:
        """(frame_count, dimension) from the frame encoder, every 100 ms."""
        return self._get_window_outputs("frames", [0], lambda _: [embed_frames(self.runtime, self.audio)])[0]

    def get_encoder(self, embedder: str = "ge2e") -> SpeakerEncoder:
        return load_encoder(self.runtime, embedder)

    def get_segmentation(
        self, step: float = NON_OVERLAPPING_STEP, *, robust_frontend: bool = True
    ) -> Segmentation:
        """Segment windows `step` seconds apart, with the codec-robust front end or the published one."""

        def compute_segmentation() -> Segmentation:
            kind = f"segmentation:{robust_frontend}"
            starts = compute_window_starts(self.audio.sample_count, step).tolist()
            run_model = partial(run_segmentation, self.runtime, self.audio, robust_frontend=robust_frontend)
            log_probabilities = np.stack(self._get_window_outputs(kind, starts, run_model))
            # Replace the windows with views, so that only one copy stays in memory.
            self._model_outputs.update(zip(self._build_keys(kind, starts), log_probabilities, strict=True))
            return Segmentation(np.array(starts), log_probabilities)

        return self._cache.get_or_compute(("segmentation", step, robust_frontend), compute_segmentation)

    def get_local_embeddings(
        self, step: float = NON_OVERLAPPING_STEP, embedder: str = "ge2e", *, robust_frontend: bool = True
    ) -> LocalSpeakerEmbeddings:
        """Embed the local speakers of `get_segmentation(step, robust_frontend=robust_frontend)`."""

        def compute_embeddings() -> LocalSpeakerEmbeddings:
            segmentation = self.get_segmentation(step, robust_frontend=robust_frontend)
            activity = dict(zip(segmentation.window_starts.tolist(), segmentation.active, strict=True))

            def run_model(starts: list[int]) -> list[NDArray[Any]]:
                windows = [(start, activity[start]) for start in starts]
                return embed_windows(self.runtime, self.get_encoder(embedder), self.audio, windows)

            kind = f"embeddings:{embedder}:{robust_frontend}"
            return LocalSpeakerEmbeddings.from_windows(
                self._get_window_outputs(kind, list(activity), run_model)
            )

        return self._cache.get_or_compute(("embeddings", step, embedder, robust_frontend), compute_embeddings)

    def get_segment_embeddings(
        self, segments: Segments, frame_count: int, embedder: str = "ge2e"
    ) -> FloatArray:
        """Return unit vectors for sorted, short `segments`, each tiled to `frame_count` frames of 10 ms."""
        return self._cache.get_or_compute(
            ("segment_embeddings", segments.tobytes(), frame_count, embedder),
            lambda: embed_segments(
                self.runtime, self.get_encoder(embedder), self.audio, segments, frame_count
            ),
        )

    def get_dnsmos_scores(self, windows: Sequence[DnsmosWindow]) -> FloatArray:
        """Return (windows, 3) signal, background and overall scores."""
        return np.reshape(self.runtime.map(self._get_dnsmos_score, windows, "DNSMOS"), (-1, 3))

    def get_shifted(self, shift: int) -> AudioAnalysis:
        """Return the analysis of a short recording that is circularly shifted later by `shift` samples."""

        def create_analysis() -> AudioAnalysis:
            samples = np.roll(self.audio.read(0, self.audio.sample_count), shift)
            shifted = AudioAnalysis(AudioBuffer([samples], self.audio.name), self.runtime)
            shifted._model_outputs, shifted._key_prefix = self._model_outputs, f"{self._key_prefix}{shift}:"
            return shifted

        return self._cache.get_or_compute(("shifted", shift), create_analysis) if shift else self

    def get_derived[*Arguments, T](
        self, function: Callable[[AudioAnalysis, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """Return `function(self, *arguments)`, computed once for a pure, module-level `function`.

        Each of `arguments` is hashable or an array.
        """
        keys = [(a.shape, a.tobytes()) if isinstance(a, np.ndarray) else a for a in arguments]
        return self._cache.get_or_compute((function, *keys), lambda: function(self, *arguments))

    def prefetch(
        self,
        *,
        silero: bool = False,
        robust_silero: bool = False,
        webrtc: bool = False,
        dnsmos_windows: Sequence[DnsmosWindow] = (),
    ) -> None:
        """Start the sequential models on any spare threads, so that they overlap with the parallel ones.

        A failed computation is repeated, and raises, when its accessor is called.
        """
        if silero:
            self.runtime.run_in_background(lambda: self.silero_probabilities)
        if robust_silero:
            self.runtime.run_in_background(lambda: self.robust_silero_probabilities)
        if webrtc:
            self.runtime.run_in_background(lambda: self.webrtc_speech_segments)
        for window in dnsmos_windows:
            self.runtime.run_in_background(partial(self._get_dnsmos_score, window))

    def export_cache(self, embedder: str | None = None) -> AnalysisCache:
        """Return the segmentation, local embedding and Silero outputs so far, including those of shifts.

        With `embedder`, other encoders' embeddings are omitted.
        """
        return {
            key: value
            for key, value in self._model_outputs.copy().items()
            if embedder is None or "embeddings:" not in key or f"embeddings:{embedder}:" in key
        }

    def import_cache(self, cache: Mapping[str, NDArray[Any]]) -> None:
        """Reuse the result of `export_cache` on another analysis of the same audio."""
        self._model_outputs.update(cache)

    def _get_silero_probabilities(self, *, robust_frontend: bool) -> FloatArray:
        def run_model(_: list[int]) -> list[FloatArray]:
            return [vad.run_silero(self.runtime, self.audio, robust_frontend=robust_frontend)]

        return self._get_window_outputs(f"silero:{robust_frontend}", [0], run_model)[0]

    def _get_dnsmos_score(self, window: DnsmosWindow) -> FloatArray:
        return self._cache.get_or_compute(
            ("dnsmos", window), lambda: score_window(self.runtime, self.audio, window)
        )

    def _build_keys(self, kind: str, window_starts: list[int]) -> list[str]:
        return [f"{self._key_prefix}{kind}:{start}" for start in window_starts]

    def _get_window_outputs(
        self, kind: str, window_starts: list[int], run_model: Callable[[list[int]], list[NDArray[Any]]]
    ) -> list[NDArray[Any]]:
        """Run the model only on uncached windows, so that a smaller step reuses a larger step's windows."""
        starts_by_key = dict(zip(self._build_keys(kind, window_starts), window_starts, strict=True))
        with self._cache.get_or_compute(("lock", kind), threading.Lock):
            if missing := {
                key: start for key, start in starts_by_key.items() if key not in self._model_outputs
            }:
                self._model_outputs.update(zip(missing, run_model(list(missing.values())), strict=True))
        return [self._model_outputs[key] for key in starts_by_key]
