"""The entry point from any audio source to an `AudioBuffer`."""

import io
import os
from dataclasses import dataclass
from numbers import Integral
from typing import BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from dercast.audio.buffer import AudioBuffer
from dercast.audio.limits import SAMPLE_RATE
from dercast.core.errors import DercastError
from dercast.core.types import StrPath

AudioSource = StrPath | bytes | BinaryIO | NDArray[np.generic]
Track = int | Literal["all"]


@dataclass(frozen=True)
class AudioOptions:
    """The keywords of `load_audio`."""

    sample_rate: int | None = None
    channel: int | None = None
    track: Track | None = None

    def load(self, source: AudioSource) -> AudioBuffer:
        return load_audio(source, sample_rate=self.sample_rate, channel=self.channel, track=self.track)


def load_audio(
    source: AudioSource,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
) -> AudioBuffer:
    """Decode a whole recording, or raise `DercastError` if it is corrupt or truncated.

    Args:
        source: A path, a binary file object, a file's bytes, or a (samples,), (channels, samples) or
            (samples, channels) array.
        sample_rate: The rate of an array, in Hz. The default is 16,000.
        channel: The 1-based channel to use. By default, all channels are mixed.
        track: The 1-based audio track to use, or "all" to mix them. The default mixes them too, unless they
            are tagged as alternatives (languages or a commentary), which is an error.
    """
    from dercast.audio.arrays import load_array
    from dercast.audio.tracks import load_tracks, validate_track

    name = _get_source_name(source)
    if not (track in (None, "all") or isinstance(track, Integral)):
        raise DercastError(
            f"`track` must be a number from 1 or 'all', got {track!r}",
            code="invalid_parameter",
            parameter="track",
            value=track,
        )
    if isinstance(source, np.ndarray):
        validate_track(track, 1, name)
        return load_array(source, name, SAMPLE_RATE if sample_rate is None else sample_rate, channel)
    if sample_rate is not None:
        raise DercastError(
            f"{name}: a file declares its own sample rate; omit `sample_rate={sample_rate}`",
            code="invalid_parameter",
            parameter="sample_rate",
            value=sample_rate,
        )
    file = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source
    return load_tracks(file, name, track, channel)


def _get_source_name(source: AudioSource) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "audio"
