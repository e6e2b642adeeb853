"""The internal sample format, and the limits on input audio."""

import math

import numpy as np
from numpy.typing import NDArray

from dercast.core.errors import DercastError

SAMPLE_RATE = 16_000
Samples = NDArray[np.float32]

MAX_AUDIO_SECONDS = 24 * 3600
MAX_CHANNELS = 64
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 384_000

_process_max_seconds = math.inf


def build_audio_error(name: str, message: str) -> DercastError:
    return DercastError(f"{name}: {message}", code="invalid_audio")


def set_max_duration(seconds: float) -> None:
    """Lower the limit on duration for this whole process, which is one of a server's workers."""
    global _process_max_seconds
    _process_max_seconds = seconds


def validate_duration(seconds: float, name: str, max_seconds: float = math.inf) -> None:
    limit = min(max_seconds, _process_max_seconds, MAX_AUDIO_SECONDS)
    if seconds > limit + 1:  # Allow for encoder padding.
        limit_text = f"{limit / 3600:g} hours" if limit > 3600 else f"{limit:g} s"
        raise DercastError(
            f"{name}: is longer than the limit of {limit_text}; split it into shorter files",
            code="limit_exceeded",
        )


def validate_sample_format(sample_rate: float, channel_count: int, name: str) -> None:
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise build_audio_error(
            name,
            f"has a sample rate of {sample_rate} Hz; expected {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz",
        )
    if channel_count > MAX_CHANNELS:
        raise build_audio_error(name, f"has {channel_count} channels; expected at most {MAX_CHANNELS}")
