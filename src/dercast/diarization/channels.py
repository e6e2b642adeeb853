"""Diarize a call with one speaker on each channel.

Crosstalk is speech too, so a voice activity detector alone finds both speakers on both channels. The gain and
delay of each crosstalk path are estimated from the recording, and the signal that they explain is removed.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, AudioBuffer, Samples
from dercast.audio.mixing import compute_frame_powers, compute_level_advantage, find_loud_frames, power_to_db
from dercast.audio.stft import compute_istft, compute_stft
from dercast.core.errors import DercastError
from dercast.core.intervals import Segments, as_segments, find_true_runs, intersect_intervals, merge_intervals
from dercast.core.turns import Turns
from dercast.core.types import BoolArray, FloatArray
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.pretrained import vad

_FRAME_SAMPLES = SAMPLE_RATE // 50
_BLOCK_SAMPLES = 1500 * _FRAME_SAMPLES
_MAX_DELAY_FRAMES = 25  # A telephone line returns the far end's speech within 0.5 s.
_DELAY_TOLERANCE_FRAMES = 2
_MARGIN_DB = 5.0  # A level this far above the expected crosstalk is near-end speech.
_MIN_ROUND_TRIP_LOSS_DB = 12.0  # With less, the margin would mask near-end speech.
_TARGET_LEVEL_DB = -20.0  # Silero misses quiet speech, so each channel is scaled to this level.
_8BIT_NOISE_POWER = (1 / 128) ** 2 / 4  # With triangular dither.
_MAX_PAUSE_SECONDS, _MIN_TURN_SECONDS = 0.4, 0.15


class _CrosstalkPath(NamedTuple):
    delay_frames: int
    gain_db: float


_CrosstalkPaths = Mapping[tuple[int, int], _CrosstalkPath]
"""By the source and target channel indices."""


class ChannelDiarizer:
    """Speakers are named channel-1, channel-2 and so on."""

    description = "channels"

    def __init__(self, pipeline: DiarizationPipeline) -> None:
        pipeline.reject_options(
            "embedder", "step", "threshold", "num_speakers", "min_speakers", "max_speakers"
        )
        self._pipeline = pipeline

    def diarize(self, analysis: AudioAnalysis) -> Diarization:
        audio = analysis.audio
        if audio.channel_count == 1:
            raise _build_channel_error(audio.name, "has one channel")
        levels = np.array([_compute_levels(audio, index) for index in range(audio.channel_count)])
        channels, paths = _find_speaker_channels(levels, audio.name)
        # The second pass keeps crosstalk from being treated as a source of further crosstalk.
        near_end = _find_near_end_frames(levels, levels, paths)
        near_end = _find_near_end_frames(levels, np.where(near_end, levels, -np.inf), paths)
        turns = Turns.from_speaker_segments(
            {f"channel-{i + 1}": _detect_speech(analysis, i, levels[i], near_end[i], paths) for i in channels}
        )
        if len(set(turns.speakers)) != 1:
            return Diarization(turns, self._pipeline)
        note = f"only {turns.speakers[0]} has speech, so all of it is assigned to one speaker"
        return Diarization(turns, self._pipeline, notes=(note,))


def _build_channel_error(name: str, cause: str) -> DercastError:
    return DercastError(
        f"{name}: {cause}, and `system='channels'` requires a different speaker on each of two; "
        "pass `system='light'`",
        code="channels_not_separate",
        parameter="system",
        value="channels",
    )


def _find_speaker_channels(levels: FloatArray, name: str) -> tuple[list[int], _CrosstalkPaths]:
    """Return the channels of (channels, frames) `levels` that have near-end sound, and their crosstalk."""
    min_frames = _MIN_TURN_SECONDS * SAMPLE_RATE / _FRAME_SAMPLES  # A click is not a speaker.
    channels = {index for index, row in enumerate(levels) if find_loud_frames(row).sum() >= min_frames}
    paths = {
        (source, target): _estimate_crosstalk(levels[source], levels[target])
        for source, target in permutations(channels, 2)
    }
    for (source, target), path in paths.items():
        # An attenuated copy is crosstalk on a side that never speaks, as in a voicemail.
        if path.gain_db < -_MIN_ROUND_TRIP_LOSS_DB < path.gain_db + paths[target, source].gain_db:
            channels.discard(target)
    for first, second in combinations(sorted(channels), 2):
        if paths[first, second].gain_db + paths[second, first].gain_db > -_MIN_ROUND_TRIP_LOSS_DB:
            raise _build_channel_error(name, f"channels {first + 1} and {second + 1} carry the same speakers")
    return sorted(channels), {pair: path for pair, path in paths.items() if channels.issuperset(pair)}


def _list_block_ranges(audio: AudioBuffer) -> list[tuple[int, int]]:
    """Return (start, stop) samples that cover the recording in whole frames."""
    end = -(-audio.sample_count // _FRAME_SAMPLES) * _FRAME_SAMPLES
    return [(start, min(start + _BLOCK_SAMPLES, end)) for start in range(0, end, _BLOCK_SAMPLES)]


def _compute_levels(audio: AudioBuffer, index: int) -> FloatArray:
    blocks = (audio.read_channel(index, start, stop) for start, stop in _list_block_ranges(audio))
    powers = np.hstack([compute_frame_powers(block[None], _FRAME_SAMPLES)[0] for block in blocks])
    # Levels below 8-bit quantization noise would make the crosstalk gain appear to vary.
    return power_to_db(np.maximum(powers, _8BIT_NOISE_POWER if audio.is_8bit else 0))


def _delay_levels(levels: FloatArray, frame_count: int) -> FloatArray:
    return levels.take(np.arange(len(levels)) - frame_count, mode="clip")


def _estimate_crosstalk(source: FloatArray, target: FloatArray) -> _CrosstalkPath:
    """Find the delay at which the `target` levels best follow the `source` levels, while those dominate."""
    balance = (compute_level_advantage(target, source) - compute_level_advantage(source, target)) / 2
    is_loud = find_loud_frames(source)
    best_path, max_inlier_count = _CrosstalkPath(0, 0.0), 0
    for delay in range(_MAX_DELAY_FRAMES + 1):
        differences = (_delay_levels(target, -delay) - source)[is_loud]
        differences = differences[differences <= balance + 0.01]
        if len(differences):
            gain = float(np.median(differences))
            if (inlier_count := np.count_nonzero(np.abs(differences - gain) < 1.5)) > max_inlier_count:
                best_path, max_inlier_count = _CrosstalkPath(delay, gain), int(inlier_count)
    return best_path


def _find_near_end_frames(levels: FloatArray, source_levels: FloatArray, paths: _CrosstalkPaths) -> BoolArray:
    """Mark the (channels, frames) `levels` that exceed the sum of the noise floor and the crosstalk."""
    crosstalk = np.full_like(levels, -np.inf)
    for (source, target), path in paths.items():
        delayed = np.pad(
            _delay_levels(source_levels[source], path.delay_frames), _DELAY_TOLERANCE_FRAMES, "edge"
        )
        expected = sliding_window_view(delayed, 2 * _DELAY_TOLERANCE_FRAMES + 1).max(axis=1) + path.gain_db
        crosstalk[target] = np.maximum(crosstalk[target], expected)
    noise_floor = np.percentile(levels, 10, axis=1, keepdims=True)
    return np.asarray(levels > power_to_db(10 ** (crosstalk / 10) + 10 ** (noise_floor / 10)) + _MARGIN_DB)


def _detect_speech(
    analysis: AudioAnalysis, index: int, levels: FloatArray, near_end: BoolArray, paths: _CrosstalkPaths
) -> Segments:
    """Return the near-end speech of the channel at `index`, whose `levels` and `near_end` are (frames,)."""
    loud_levels = levels[find_loud_frames(levels) & near_end]
    if not len(loud_levels):
        return as_segments([])
    gain = float(10 ** ((_TARGET_LEVEL_DB - np.median(loud_levels)) / 20))
    blocks = (gain * block for block in _suppress_crosstalk(analysis.audio, index, paths))
    with AudioBuffer(blocks, analysis.audio.name) as channel:
        vad_segments = vad.binarize_speech(vad.run_silero(analysis.runtime, channel), analysis.duration)
    near_end_segments = as_segments(find_true_runs(near_end) * _FRAME_SAMPLES / SAMPLE_RATE)
    speech = merge_intervals(intersect_intervals(vad_segments, near_end_segments), _MAX_PAUSE_SECONDS)
    return speech[speech[:, 1] - speech[:, 0] >= _MIN_TURN_SECONDS]


def _suppress_crosstalk(audio: AudioBuffer, index: int, paths: _CrosstalkPaths) -> Iterator[Samples]:
    """Zero the time-frequency bins that crosstalk explains. In noise, a test of frame levels misses them."""
    hop = _FRAME_SAMPLES
    for start, stop in _list_block_ranges(audio):
        spectrogram = compute_stft(audio, index, start, stop, hop)
        for (source, target), path in paths.items():
            if target == index:
                delay = path.delay_frames * hop
                magnitudes = np.abs(compute_stft(audio, source, start - delay - hop, stop - delay + hop, hop))
                envelope = np.maximum.reduce([magnitudes[:-2], magnitudes[1:-1], magnitudes[2:]])
                spectrogram[np.abs(spectrogram) < envelope * 10 ** ((path.gain_db + _MARGIN_DB) / 20)] = 0
        yield compute_istft(spectrogram)
