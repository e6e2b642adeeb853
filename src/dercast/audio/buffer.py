"""Decoded audio with random access, in bounded memory."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import IO, Self

import numpy as np

from dercast.audio.limits import SAMPLE_RATE, Samples, build_audio_error, validate_duration
from dercast.audio.mixing import ChannelMeter
from dercast.core.errors import DercastError
from dercast.core.types import FloatArray

MAX_MEMORY_BYTES = 96 << 20  # 26 minutes of one channel.
MIN_8BIT_LEVEL_DB = -38.0
"""Below this median speech level, in dBFS, 8-bit quantization can change an estimate by tens of points."""


class AudioBuffer:
    """A recording at 16 kHz. Samples beyond `MAX_MEMORY_BYTES` are spooled to temporary files.

    Channels are stored separately and mixed on reading, because the weights depend on the whole recording.
    """

    notes: tuple[str, ...] = ()
    """Warnings from decoding, for the `notes` of a result."""
    start_time = 0.0
    """Seconds of silence inserted before the first decoded sample, because a video's audio starts late."""
    track_count = 1
    """The number of audio tracks in the source, used or not."""
    is_8bit = False
    """Whether the source's samples have only 8 significant bits."""

    def __init__(self, blocks: Iterable[Samples], name: str, memory_fraction: float = 1.0) -> None:
        """Store 16 kHz `blocks` of (samples,) or (channels, samples).

        `name` identifies the source in errors. `memory_fraction` scales `MAX_MEMORY_BYTES`.
        """
        self.name = name
        self.sample_count = 0
        self._max_memory_bytes = int(MAX_MEMORY_BYTES * memory_fraction)
        self._channel_files: list[IO[bytes]] = []
        self._meter = ChannelMeter()
        self._lock = threading.Lock()
        with ExitStack() as stack:
            for block in blocks:
                self._append_block(np.atleast_2d(np.ascontiguousarray(block, np.float32)), stack)
            if not self.sample_count:
                raise build_audio_error(name, "contains no audio samples; check that the recording was saved")
            self._finalizer = weakref.finalize(self, stack.pop_all().close)
        self.channel_count = len(self._channel_files)
        self.duration = self.sample_count / SAMPLE_RATE
        self._weights, self._dc_offset, self.rms = self._meter.compute_mix()

    def _append_block(self, block: Samples, stack: ExitStack) -> None:
        validate_duration((self.sample_count + block.shape[1]) / SAMPLE_RATE, self.name)
        if not self._meter.add_block(block):
            time = (self.sample_count + (~(np.abs(block) < 1e15)).any(axis=0).argmax()) / SAMPLE_RATE
            raise build_audio_error(
                self.name, f"has NaN or infinite samples near {time:.1f} s; export it again from the original"
            )
        self._channel_files = self._channel_files or [
            stack.enter_context(tempfile.SpooledTemporaryFile(self._max_memory_bytes // len(block)))  # noqa: SIM115
            for _ in block
        ]
        try:
            for file, samples in zip(self._channel_files, block, strict=True):
                file.write(samples.data)
        except OSError as error:
            raise DercastError(
                f"{self.name}: cannot write its samples to the temporary directory ({error.strerror}); "
                "free some space, or set TMPDIR to another directory",
                code="write_failed",
            ) from error
        self.sample_count += block.shape[1]

    @cached_property
    def has_separate_channels(self) -> bool:
        """Whether the channels appear to carry different speakers, as in a two-channel call."""
        return self.channel_count > 1 and self._meter.has_separate_channels()

    def compute_channel_levels(self) -> FloatArray:
        """Return the (channels, frames) dBFS of each `LEVEL_FRAME_SAMPLES`, without reading the samples."""
        return self._meter.compute_levels()

    def check_quantization(self) -> None:
        """Raise `DercastError` if the audio, or one side of a call, is too quiet for its 8-bit samples."""
        if not self.is_8bit:
            return
        levels = self._meter.compute_signal_levels(min_db=-50)
        level = (min if self.has_separate_channels else max)(levels, default=0.0)
        if level < MIN_8BIT_LEVEL_DB:
            subject = "one channel" if self.has_separate_channels else "the audio"
            raise DercastError(
                f"{self.name}: {subject} is too quiet for its 8-bit samples ({level:.1f} dBFS, below "
                f"{MIN_8BIT_LEVEL_DB:g}), so quantization has destroyed too much speech for an estimate; "
                "use the original recording, or export that with 16 bits",
                code="quiet_8bit_audio",
            )

    def read(self, start: int, stop: int) -> Samples:
        """Return the mono mix from sample `start` to `stop`, zero-padded past its ends. Thread-safe."""
        (index, weight), *other_channels = self._weights.items()
        mix = self.read_channel(index, start, stop)
        if weight != 1:
            mix *= weight
        for index, weight in other_channels:
            mix += weight * self.read_channel(index, start, stop)
        return mix

    def read_normalized(self, start: int, stop: int, rms: float) -> Samples:
        """Like `read`, with the whole recording scaled to `rms` and its DC offset removed."""
        samples = self.read(start, stop)
        samples[max(-start, 0) : max(self.sample_count - start, 0)] -= self._dc_offset
        samples *= np.float32(rms / max(self.rms, 1e-9))
        return samples

    def read_channel(self, index: int, start: int, stop: int) -> Samples:
        """Like `read`, for the unmixed channel at the 0-based `index`."""
        samples = np.zeros(stop - start, np.float32)
        first, last = max(start, 0), min(stop, self.sample_count)
        if last > first:
            with self._lock:
                file = self._channel_files[index]
                file.seek(samples.itemsize * first)
                file.readinto(samples[first - start : last - start].data)  # type: ignore[attr-defined]
        return samples

    def close(self) -> None:
        """Release the samples before garbage collection would."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def select_channel(blocks: Iterable[Samples], channel: int | None, name: str) -> Iterator[Samples]:
    """Keep the 1-based `channel` of (channels, samples) blocks, or every channel if it is `None`."""
    for block in blocks:
        if channel is not None and not 1 <= channel <= len(block):
            remedy = "it is mono, so omit `channel`" if len(block) == 1 else f"choose from 1 to {len(block)}"
            raise DercastError(
                f"{name}: has no channel {channel}; {remedy}",
                code="invalid_parameter",
                parameter="channel",
                value=channel,
            )
        yield block if channel is None else block[channel - 1 : channel]
