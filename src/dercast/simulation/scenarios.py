"""The simulated recording scenarios, as a table of probabilities and ranges."""

from collections.abc import Mapping
from dataclasses import dataclass

type Range = tuple[float, float]

_NO_CODEC = ""


@dataclass(frozen=True)
class Scenario:
    """Each `Range` is sampled uniformly, and each probability applies to a whole conversation."""

    weight: float
    """Its relative probability among the requested scenarios."""
    speaker_count_weights: tuple[float, ...]
    """For one speaker, two speakers, and so on."""
    codec_weights: Mapping[str, float]
    overlap_fraction: Range | None = None
    """A negative sample means no overlap. None keeps the template's."""
    backchannels_per_minute: Range = (0, 0)
    silence_fraction: Range | None = None
    """The fraction of the duration from which speech is removed, in scattered gaps."""
    max_pause_seconds: Range = (0.05, 0.5)
    """The limit on pauses within a turn."""
    max_gain_db: float = 4
    """Each speaker's gain is uniform within plus or minus this."""
    speed_perturbation_probability: float = 0.6
    """For each speaker."""
    reverberation_probability: float = 0
    wet_gain: Range = (1, 1)
    noise_probability: float = 0
    snr_db: Range = (0, 30)
    hiss_probability: float = 0.9
    transient_probability: float = 0
    non_speech_probability: float = 0
    """Of one long segment without speech, which may contain music."""
    telephone_probability: float = 0
    clipping_probability: float = 0
    low_gain_probability: float = 0


SCENARIOS = {
    # Dense speech with every kind of degradation.
    "degraded": Scenario(
        weight=0.46,
        speaker_count_weights=(6, 26, 20, 32, 8, 5, 1, 1, 0.5, 0.5),
        codec_weights={"opus-24k": 1},
        overlap_fraction=(-0.2, 0.4),
        max_pause_seconds=(0.25, 0.6),
        speed_perturbation_probability=0.4,
        reverberation_probability=0.5,
        noise_probability=0.6,
        hiss_probability=0.4,
        telephone_probability=0.3,
        clipping_probability=0.12,
    ),
    # Podcasts, interviews and panels on good microphones.
    "clean": Scenario(
        weight=0.22,
        speaker_count_weights=(12, 38, 20, 11, 6, 4, 3, 2, 2, 2),
        codec_weights={_NO_CODEC: 6, "opus-24k": 2, "mp3-32k": 2},
        overlap_fraction=(0, 0.05),
        max_gain_db=3,
        reverberation_probability=0.3,
        wet_gain=(0.1, 0.4),
        noise_probability=0.25,
        snr_db=(22, 40),
        non_speech_probability=0.12,
        low_gain_probability=0.04,
    ),
    "call": Scenario(
        weight=0.11,
        speaker_count_weights=(3, 85, 9, 3),
        codec_weights={"mu-law": 5, "g726-24k": 2, "opus-8k": 3},
        overlap_fraction=(0, 0.12),
        backchannels_per_minute=(0, 3),
        max_gain_db=6,
        reverberation_probability=0.3,
        wet_gain=(0.1, 0.6),
        noise_probability=0.5,
        snr_db=(10, 35),
        transient_probability=0.15,
        non_speech_probability=0.15,
        telephone_probability=1,
        clipping_probability=0.1,
        low_gain_probability=0.03,
    ),
    "meeting": Scenario(
        weight=0.13,
        speaker_count_weights=(0, 6, 20, 36, 14, 9, 6, 4, 3, 2),
        codec_weights={_NO_CODEC: 5, "opus-24k": 4, "opus-12k": 1},
        overlap_fraction=(0.05, 0.35),
        backchannels_per_minute=(0, 12),
        max_gain_db=6,
        reverberation_probability=0.75,
        wet_gain=(0.2, 1),
        noise_probability=0.5,
        snr_db=(10, 35),
        transient_probability=0.3,
        non_speech_probability=0.12,
        telephone_probability=0.08,
        low_gain_probability=0.12,
    ),
    # Video and field recordings: music, transient noise and long non-speech segments.
    "wild": Scenario(
        weight=0.08,
        speaker_count_weights=(14, 26, 18, 14, 9, 6, 5, 3, 3, 2),
        codec_weights={_NO_CODEC: 4, "opus-24k": 2, "opus-12k": 2, "mp3-32k": 2},
        max_gain_db=8,
        reverberation_probability=0.5,
        wet_gain=(0.2, 1),
        noise_probability=0.8,
        snr_db=(-5, 20),
        transient_probability=0.6,
        non_speech_probability=0.6,
        telephone_probability=0.1,
        clipping_probability=0.25,
        low_gain_probability=0.1,
    ),
    # Heavily overlapped speech, as in arguments and parties.
    "crosstalk": Scenario(
        weight=0.1,
        speaker_count_weights=(0, 12, 24, 44, 10, 6, 2, 1, 0.5, 0.5),
        codec_weights={"opus-24k": 3, _NO_CODEC: 1},
        overlap_fraction=(0.2, 0.55),
        backchannels_per_minute=(5, 30),
        max_pause_seconds=(0.15, 0.6),
        speed_perturbation_probability=0.4,
        reverberation_probability=0.5,
        noise_probability=0.6,
        hiss_probability=0.5,
        telephone_probability=0.25,
        clipping_probability=0.12,
    ),
    # Short utterances between long silence gaps.
    "sparse": Scenario(
        weight=0.08,
        speaker_count_weights=(14, 34, 26, 20, 4, 2),
        codec_weights={_NO_CODEC: 5, "opus-24k": 4, "opus-12k": 1},
        overlap_fraction=(-0.1, 0.3),
        backchannels_per_minute=(0, 20),
        silence_fraction=(0.45, 0.92),
        max_gain_db=7,
        reverberation_probability=0.6,
        wet_gain=(0.2, 1),
        noise_probability=0.6,
        snr_db=(0, 35),
        transient_probability=0.4,
        telephone_probability=0.25,
        clipping_probability=0.08,
        low_gain_probability=0.1,
    ),
}
