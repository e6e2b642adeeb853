"""Decode one audio track of a media file, on the timeline that a player shows."""

import io
import os
import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, BinaryIO

import av
import numpy as np
from av.container import InputContainer

from dercast.audio import containers
from dercast.audio.buffer import AudioBuffer, select_channel
from dercast.audio.limits import (
    SAMPLE_RATE,
    Samples,
    build_audio_error,
    validate_duration,
    validate_sample_format,
)
from dercast.audio.resampling import BLOCK_SAMPLES, BitDepthDetector, Resampler
from dercast.core.errors import DercastError
from dercast.core.types import StrPath

# FFmpeg reads only the file object that it is passed: no protocol, and no format that refers to other files.
_PLAYLIST_FORMATS = {"concat", "dash", "hls", "imf", "lavfi", "rtp", "rtsp", "sap", "sdp", "vobsub"}
LOCAL_ONLY_OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": ",".join(sorted(av.formats_available - _PLAYLIST_FORMATS)),
}
_MAX_JITTER_SECONDS = 0.05  # A timestamp further ahead of the samples marks a gap.
_MIN_RESET_SECONDS = 1.0  # A timestamp this far behind has been reset, as in concatenated files.
_MAX_MISSING_SECONDS = 0.25  # A file with more undecodable or missing audio is rejected.
_NOT_AUDIO = "is not an audio file, or is corrupt; pass a recording such as WAV, FLAC, MP3, M4A or MP4"


class MediaFile:
    """A seekable file that passed the structural checks."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name, self._file = name, file
        self.info = containers.inspect_container(file)
        if self.info.is_empty:
            raise build_audio_error(name, "is empty; check that the recording was saved")
        if self.info.is_truncated:
            raise _build_truncation_error(name)

    def open_container(self) -> InputContainer:
        """Open the file from its start. Only one container may be read at a time."""
        self._file.seek(0)
        options = LOCAL_ONLY_OPTIONS | ({"ignore_length": "1"} if self.info.has_trailing_samples else {})
        return av.open(self._file, "r", container_options=options)


@contextmanager
def open_media_file(source: StrPath | BinaryIO, name: str) -> Generator[MediaFile]:
    """Raise the I/O and FFmpeg errors that occur while the file is open as `DercastError`."""
    with ExitStack() as stack, translate_read_errors(name):
        yield MediaFile(_open_seekable(source, name, stack), name)


@contextmanager
def translate_read_errors(name: str) -> Generator[None]:
    """Raise the block's I/O and FFmpeg errors as `DercastError`."""
    try:
        yield
    except av.FFmpegError as error:
        raise build_audio_error(name, _NOT_AUDIO) from error
    except FileNotFoundError as error:
        raise DercastError(f"{name}: no such file; check the path", code="file_not_found") from error
    except OSError as error:
        raise DercastError(
            f"{name}: cannot be read ({error.strerror or error}); pass a readable audio file",
            code="unreadable_file",
        ) from error


def read_min_duration(source: StrPath | BinaryIO, name: str) -> float:
    """Return a lower bound on the duration of each audio track, in seconds, without decoding them."""
    with open_media_file(source, name) as media_file, media_file.open_container() as container:
        indices = range(len(container.streams.audio))
        return min((TrackDecoder(media_file, container, index).min_duration for index in indices), default=0)


def _open_seekable(source: StrPath | BinaryIO, name: str, stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(Path(source).open("rb")) if isinstance(source, str | os.PathLike) else source  # noqa: SIM115
    if not hasattr(file, "read") or isinstance(file, io.TextIOBase):
        raise build_audio_error(name, "pass a path, a file opened in binary mode or a NumPy array")
    if hasattr(file, "seekable") and file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _build_truncation_error(name: str, detail: str = "") -> DercastError:
    return build_audio_error(name, f"is truncated{detail}; copy or export it again from the original")


class TrackDecoder:
    """Decodes the audio track at the 0-based `track_index` of a newly opened container, once."""

    def __init__(self, media_file: MediaFile, container: InputContainer, track_index: int) -> None:
        self._container, self._name = container, media_file.name
        self._has_frame_count = media_file.info.has_frame_count
        self._stream = container.streams.audio[track_index]
        self._time_base = float(self._stream.time_base or 0)
        self._track_duration = (self._stream.duration or 0) * self._time_base
        self._start_time = self._corrupt_seconds = self._gap_seconds = 0.0
        self._detector = BitDepthDetector()
        self._layout: av.AudioLayout | None = None
        self._sample_count = 0

    @property
    def has_decoded_frames(self) -> bool:
        return self._layout is not None

    @property
    def min_duration(self) -> float:
        """A lower bound on the track's duration, in seconds, from the headers."""
        duration = self._track_duration or (self._container.duration or 0) / av.time_base
        # Without a header, the duration is estimated from the first frames: perhaps silence at 1/10 the rate.
        is_estimated = self._container.format.name in containers.ESTIMATED_DURATION_FORMATS
        return duration / 10 if is_estimated and not self._has_frame_count else duration

    def decode_audio(self, channel: int | None, memory_fraction: float = 1.0) -> AudioBuffer:
        if self._stream.codec_context is None:
            raise build_audio_error(self._name, "its audio codec cannot be decoded; export it as WAV or FLAC")
        validate_duration(self.min_duration, self._name)
        is_exact = self._has_frame_count or self._container.format.name in containers.EXACT_DURATION_FORMATS
        with closing(self._decode_blocks(self._track_duration if is_exact else 0.0)) as blocks:
            audio = AudioBuffer(select_channel(blocks, channel, self._name), self._name, memory_fraction)
        audio.start_time, audio.is_8bit = self._start_time, self._detector.is_8bit
        if self._corrupt_seconds or self._gap_seconds > _MAX_MISSING_SECONDS:
            missing_seconds = max(self._corrupt_seconds, self._gap_seconds)
            audio.notes = (f"{missing_seconds:.2f} s of the audio are missing, and were treated as silence",)
        return audio

    def _decode_blocks(self, declared_duration: float) -> Generator[Samples]:
        """Yield (channels, samples) at 16 kHz. Corruption may be raised only after the last block."""
        try:
            for block in self._resample_frames():
                self._sample_count += block.shape[1]
                yield block
        except av.FFmpegError as error:
            raise _build_truncation_error(self._name, " or corrupt") from error
        if (duration := self._sample_count / SAMPLE_RATE) < declared_duration - _MAX_MISSING_SECONDS:
            detail = f" or corrupt: it contains {duration:.1f} of {declared_duration:.1f} s"
            raise _build_truncation_error(self._name, detail)

    def _resample_frames(self) -> Iterator[Samples]:
        """Resample each contiguous sequence of frames of one format. The loop runs once per packet."""
        streams = (*self._container.streams.video, *self._container.streams.audio)
        start_times = [
            float(stream.start_time * stream.time_base)
            for stream in streams
            if stream.start_time is not None and stream.time_base
        ]
        origin, time_base = max(min(start_times, default=0.0), 0.0), self._time_base
        fifo, resampler = av.AudioFifo(), Resampler()
        sample_rate = channel_count = queued_samples = 0
        position = 0.0
        for frame in self._decode_frames():
            pts = frame.pts
            gap = 0.0 if pts is None else pts * time_base - origin - position
            if gap < -_MIN_RESET_SECONDS:
                origin += gap
            has_gap = gap > _MAX_JITTER_SECONDS
            if has_gap or frame.sample_rate != sample_rate or frame.layout.nb_channels != channel_count:
                yield from self._drain_fifo(fifo, resampler, flush=True) if sample_rate else ()
                sample_rate, channel_count, queued_samples = frame.sample_rate, frame.layout.nb_channels, 0
                validate_sample_format(sample_rate, channel_count, self._name)
                self._layout = self._layout or frame.layout
                fifo, resampler = av.AudioFifo(), Resampler(self._layout)
                if has_gap:
                    if position:
                        self._gap_seconds += gap
                    else:
                        self._start_time = gap
                    position += gap
                    yield from self._generate_silence(position, self._layout.nb_channels)
            frame.pts = None  # The FIFO would require exact timestamps.
            fifo.write(frame)
            frame_samples = frame.samples
            position += frame_samples / sample_rate
            queued_samples += frame_samples
            if queued_samples >= BLOCK_SAMPLES:
                yield from self._drain_fifo(fifo, resampler, flush=False)
                queued_samples = 0
        yield from self._drain_fifo(fifo, resampler, flush=True) if sample_rate else ()

    def _drain_fifo(self, fifo: av.AudioFifo, resampler: Resampler, *, flush: bool) -> Iterator[Samples]:
        if frame := fifo.read():
            self._detector.add_frame(frame)
            yield from resampler.convert_frame(frame)
        if flush:
            yield from resampler.convert_frame(None)

    def _generate_silence(self, end_time: float, channel_count: int) -> Iterator[Samples]:
        validate_duration(end_time, self._name)
        while (missing_count := round(end_time * SAMPLE_RATE) - self._sample_count) > 0:
            yield np.zeros((channel_count, min(missing_count, BLOCK_SAMPLES)), np.float32)

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        decode, is_mp3 = self._stream.codec_context.decode, self._container.format.name == "mp3"
        last_packet = failed_packet = None
        for packet in self._container.demux(self._stream):
            if packet.size:
                last_packet = packet
            elif packet.pts is not None:  # An empty packet would flush the decoder early.
                continue
            try:
                yield from decode(packet)
            except av.FFmpegError:
                if is_mp3 and not containers.parse_mp3_frame_size(bytes(packet)):
                    continue  # A tag between or after the frames.
                failed_packet = packet
                self._record_corrupt_packet(packet)
        if last_packet is None:
            return
        if not self.has_decoded_frames:
            raise build_audio_error(self._name, _NOT_AUDIO)
        is_incomplete = is_mp3 and last_packet.size < containers.parse_mp3_frame_size(bytes(last_packet))
        if last_packet is failed_packet or is_incomplete:
            raise _build_truncation_error(self._name)

    def _record_corrupt_packet(self, packet: av.Packet[av.AudioStream]) -> None:
        self._corrupt_seconds += (packet.duration or 0) * self._time_base or 0.02
        if self._corrupt_seconds > _MAX_MISSING_SECONDS:
            time = (packet.pts or 0) * self._time_base
            raise _build_truncation_error(self._name, f" or corrupt near {time:.1f} s")
