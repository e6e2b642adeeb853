"""`dercast.monitor`."""

import io
import logging
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dercast.audio import SAMPLE_RATE, Samples, Track, load_audio
from dercast.audio.decoding import translate_read_errors
from dercast.audio.limits import build_audio_error
from dercast.audio.streaming import PipeReader, decode_stream
from dercast.audio.tracks import validate_track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.advice_rules import validate_causes
from dercast.estimation.estimator import Estimator
from dercast.monitoring import Monitor, MonitorEvent
from dercast.monitoring.monitor import DEFAULT_ESTIMATE_INTERVAL

logger = logging.getLogger("dercast")

_RAW_SUFFIXES = (".raw", ".pcm")


def monitor(
    source: StrPath | bytes | BinaryIO,
    *,
    sample_rate: int | None = None,
    channels: int | None = None,
    track: Track | None = None,
    expect: Collection[str] = (),
    estimate_interval: float | None = DEFAULT_ESTIMATE_INTERVAL,
    model: StrPath = "default",
    networks: StrPath | None = None,
) -> Iterator[MonitorEvent]:
    """Yield the events of a file or a pipe, as its audio arrives. For chunks or arrays, use `Monitor`.

    Args:
        source: A path, a binary file object, or "-" for standard input.
        sample_rate: Declares that `source` is raw 16-bit little-endian PCM at this rate, in Hz.
        channels: The number of interleaved channels of raw PCM. The default is 1.
        track: The 1-based audio track to use, or "all" to mix those of a file.
        expect: Causes that are normal for this stream, and are not reported.
        estimate_interval: Seconds between `estimate` events. 0 or `None` disables them.
        model: The error model of `estimate` events: `default`, `paper`, or the path of a model file.
        networks: The directory of the pretrained models.
    """
    if sample_rate is None and channels is not None:
        raise DercastError(
            f"`channels={channels}` describes raw PCM; pass `sample_rate` too, or omit it for an audio file",
            code="invalid_parameter",
            parameter="channels",
            value=channels,
        )
    estimator = Estimator(model, networks=networks, threads=1, features=False)
    create_monitor = partial(
        Monitor, expect=validate_causes(expect), estimate_interval=estimate_interval, estimator=estimator
    )
    with ExitStack() as stack:
        file, name = _open_source(source, sample_rate, stack)
        stream_monitor = None
        if sample_rate is None:
            for block in _decode_source(file, name, track):
                stream_monitor = stream_monitor or create_monitor(channels=len(block))
                yield from stream_monitor.feed(block.T)
        else:
            validate_track(track, 1, name)
            pcm_monitor = create_monitor(sample_rate, 1 if channels is None else channels)
            for chunk in iter(PipeReader(file).read, b""):
                stream_monitor = pcm_monitor
                yield from pcm_monitor.feed(chunk)
    if stream_monitor is None:
        raise build_audio_error(name, "contains no audio samples; check the program that writes it")
    yield from stream_monitor.close()


def _open_source(
    source: StrPath | bytes | BinaryIO, sample_rate: int | None, stack: ExitStack
) -> tuple[BinaryIO, str]:
    """Return the open file and its name for errors."""
    if isinstance(source, str) and source == "-":
        if sys.stdin.isatty():
            raise build_audio_error(
                "standard input", "is a terminal; pipe audio into the command, or pass a file"
            )
        return sys.stdin.buffer, "standard input"
    if isinstance(source, bytes):
        return io.BytesIO(source), "audio"
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
            raise build_audio_error(
                "source", "pass a path or a file opened in binary mode; `Monitor.feed` takes arrays"
            )
        return source, "audio"
    path, name = Path(source), os.fspath(source)
    if sample_rate is not None and path.is_file() and path.suffix.lower() not in _RAW_SUFFIXES:
        raise DercastError(
            f"{name}: an audio file declares its own format; omit `sample_rate={sample_rate}`, "
            f"or name a file of raw PCM {' or '.join(_RAW_SUFFIXES)}",
            code="invalid_parameter",
            parameter="sample_rate",
            value=sample_rate,
        )
    with translate_read_errors(name):
        return stack.enter_context(path.open("rb")), name


def _decode_source(file: BinaryIO, name: str, track: Track | None) -> Iterator[Samples]:
    """Like `decode_stream`. A complete file is first decoded and validated, as for every other command."""
    if not (hasattr(file, "seekable") and file.seekable()):
        yield from decode_stream(file, name, track)
        return
    with load_audio(file, track=track) as audio:
        audio.check_quantization()
        for note in audio.notes:
            logger.warning("%s", note)
        for start in range(0, audio.sample_count, SAMPLE_RATE):
            stop = min(start + SAMPLE_RATE, audio.sample_count)
            yield np.stack([audio.read_channel(i, start, stop) for i in range(audio.channel_count)])
