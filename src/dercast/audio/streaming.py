"""Decode a pipe while it is being written."""

import io
from collections.abc import Iterator
from typing import IO

import av

from dercast.audio.decoding import LOCAL_ONLY_OPTIONS
from dercast.audio.limits import Samples, build_audio_error
from dercast.audio.loading import Track
from dercast.audio.resampling import Resampler
from dercast.audio.tracks import validate_track
from dercast.core.errors import DercastError

_READ_BYTES = 1 << 16
_PROBE_OPTIONS = {"analyzeduration": "500000", "probesize": "32768"}  # The defaults buffer 5 s.


class PipeReader:
    """Returns the bytes that have arrived, where a buffered file would wait for a full buffer."""

    def __init__(self, file: IO[bytes]) -> None:
        self._read = file.read1 if isinstance(file, io.BufferedIOBase) else file.read

    def read(self, size: int = _READ_BYTES) -> bytes:
        return self._read(size)


def decode_stream(file: IO[bytes], name: str, track: Track | None = None) -> Iterator[Samples]:
    """Yield (channels, samples) blocks at 16 kHz."""
    try:
        with av.open(
            PipeReader(file), "r", container_options=LOCAL_ONLY_OPTIONS | _PROBE_OPTIONS
        ) as container:
            streams = container.streams.audio
            if not streams:
                raise build_audio_error(name, "has no audio track; pass a stream with sound")
            validate_track(track, len(streams), name)
            if len(streams) > 1 and track in (None, "all"):
                raise DercastError(
                    f"{name}: has {len(streams)} audio tracks, and a live stream's are not mixed; "
                    "pass `track` with the number of one",
                    code="ambiguous_track",
                    parameter="track",
                )
            resampler, layout, frame_format = Resampler(), None, None
            for frame in container.decode(streams[track - 1 if isinstance(track, int) else 0]):
                if frame_format != (
                    frame_format := (frame.format.name, frame.layout.name, frame.sample_rate)
                ):
                    layout = layout or frame.layout
                    resampler = Resampler(layout)
                yield from resampler.convert_frame(frame)
    except av.FFmpegError as error:
        raise build_audio_error(
            name,
            "is not a stream of WAV, Ogg, MP3 or the like, or is corrupt; for raw PCM, pass `sample_rate`",
        ) from error
