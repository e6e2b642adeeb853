"""A page's audio: a link with what a browser will get wrong about it, or an embedded copy."""

import io
import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from dercast.audio import SAMPLE_RATE, AudioOptions
from dercast.core.types import StrPath

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_SEEK_ERROR_SECONDS = 0.15
_SEEK_PROBE_COUNT = 200  # Two for each entry of an MP3's table of contents.
_BIT_RATE = 32_000
_DEMUXER_OPTIONS = {"protocol_whitelist": "none", "fflags": "fastseek"}


def build_audio_link(path: Path, directory: Path, options: AudioOptions) -> dict[str, Any] | None:
    """Return the `source` of `assets/player.js`, or None if `path` has no URL relative to `directory`.

    A URL through the home directory is omitted too, because it would disclose the user's name.
    """
    import av

    if path.absolute().drive != directory.drive:
        return None
    relative_path = Path(os.path.relpath(path, directory))
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises if there is none)
    if home.name in relative_path.parts and path.resolve().is_relative_to(home.resolve()):
        return None
    differences, seek_error = [], 0.0
    try:
        # A missing or unreadable file is reported by the player, and opening a FIFO would block.
        if path.is_file():
            with _open_container(path) as container:
                tracks = container.streams.audio
                if len(tracks) > 1:
                    differences.append(f"only one of this file's {len(tracks)} audio tracks")
                if options.channel and any(track.cctx and track.cctx.channels > 1 for track in tracks):
                    differences.append(f"every channel, not only channel {options.channel}")
                seek_error = _measure_seek_error(path) if container.format.name == "mp3" else 0.0
    except OSError, av.FFmpegError:
        pass
    warning = (
        f"The browser plays {' and '.join(differences)}, so you may not hear the audio that was analyzed. "
        "To hear exactly that audio, write the report with --embed-audio."
    )
    return {
        "url": quote(os.fsencode(relative_path.as_posix())),
        "seek_error": round(seek_error, 2) if seek_error > MAX_SEEK_ERROR_SECONDS else 0,
        "warning": warning if differences else None,
    }


@contextmanager
def _open_container(path: Path) -> Generator[InputContainer]:
    import av

    with path.open("rb") as file, av.open(file, "r", container_options=_DEMUXER_OPTIONS) as container:
        yield container


def _measure_seek_error(path: Path) -> float:
    """Return the largest error, in seconds, of FFmpeg's fast seeking, which Chromium uses for MP3."""
    with _open_container(path) as container:
        timestamp_by_offset = {packet.pos: packet.pts for packet in container.demux(audio=0) if packet.pts}
    last_timestamp, max_error = max(timestamp_by_offset.values(), default=0), 0
    # A container that has been read has an exact index, so seek in a fresh one.
    with _open_container(path) as container:
        stream = container.streams.audio[0]
        for index in range(1, _SEEK_PROBE_COUNT):
            container.seek(last_timestamp * index // _SEEK_PROBE_COUNT, stream=stream)
            packet = next(container.demux(stream))
            if packet.pts is not None and packet.pos in timestamp_by_offset:
                max_error = max(max_error, abs(packet.pts - timestamp_by_offset[packet.pos]))
        return float(max_error * (stream.time_base or 0))


def encode_mp3(path: StrPath, options: AudioOptions) -> bytes:
    """Encode the selected channel and track, and nothing else of the file, as constant-bit-rate mono MP3."""
    import av

    audio, encoded, block_size = options.load(path), io.BytesIO(), 60 * SAMPLE_RATE
    with av.open(encoded, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=SAMPLE_RATE, layout="mono", bit_rate=_BIT_RATE)
        for start in range(0, audio.sample_count, block_size):
            samples = audio.read(start, min(start + block_size, audio.sample_count))
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return encoded.getvalue()
