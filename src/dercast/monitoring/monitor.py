"""`Monitor`: audio chunks in, events out."""

import logging
import math
from collections.abc import Collection
from functools import cache
from numbers import Integral, Real

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.errors import DercastError
from dercast.core.intervals import as_segments
from dercast.diarization import DiarizationPipeline
from dercast.estimation.advice_rules import validate_causes
from dercast.estimation.estimator import Estimator
from dercast.features.speech_activity import compute_speech_duration
from dercast.monitoring.alerts import AlertTracker
from dercast.monitoring.events import MonitorEvent
from dercast.monitoring.framing import Chunk, HopFramer
from dercast.monitoring.meter import HOP_SAMPLES, StreamMeter

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 8_000, 192_000
MAX_CHANNELS = 8
DEFAULT_ESTIMATE_INTERVAL = 120.0

_EXCERPT_SECONDS = 30.0
_MIN_ESTIMATE_INTERVAL = 10.0
_MIN_SPEECH_SECONDS = 5.0


class Monitor:
    """Detects the faults of one audio stream. Use it from one thread at a time.

    Its memory is constant, and its events do not depend on the sizes of the chunks.

    Args:
        sample_rate: The stream's rate, in Hz.
        channels: The number of channels. Each is monitored separately.
        expect: Causes that are normal for this stream, and are not reported.
        estimate_interval: Seconds between `estimate` events, of which the first is at 30 s. 0 or `None`
            disables them.
        estimator: Provides the models. By default, all monitors share one that uses a single thread.
    """

    def __init__(
        self,
        sample_rate: int = SAMPLE_RATE,
        channels: int = 1,
        *,
        expect: Collection[str] = (),
        estimate_interval: float | None = DEFAULT_ESTIMATE_INTERVAL,
        estimator: Estimator | None = None,
    ) -> None:
        _validate_integer("sample_rate", sample_rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
        _validate_integer("channels", channels, 1, MAX_CHANNELS)
        if estimate_interval and not (
            isinstance(estimate_interval, Real) and estimate_interval >= _MIN_ESTIMATE_INTERVAL
        ):
            raise _build_range_error(
                "estimate_interval", f"0, or at least {_MIN_ESTIMATE_INTERVAL:g} seconds", estimate_interval
            )
        self._tracker = AlertTracker(validate_causes(expect))
        self._estimator = estimator or _get_shared_estimator()
        self._framer = HopFramer(int(sample_rate), int(channels), HOP_SAMPLES)
        self._meter = StreamMeter(
            self._estimator.networks, channels, _EXCERPT_SECONDS if estimate_interval else 0.0
        )
        self._estimate_interval = estimate_interval or math.inf
        self._next_estimate_time = min(_EXCERPT_SECONDS, estimate_interval) if estimate_interval else math.inf
        self._is_first_estimate_pending = bool(estimate_interval)
        self._hop_count = 0
        self._is_closed = False

    @property
    def _time(self) -> float:
        return self._hop_count * HOP_SAMPLES / SAMPLE_RATE

    def feed(self, chunk: Chunk) -> list[MonitorEvent]:
        """Process the stream's next samples, and return the events that they cause.

        Args:
            chunk: Any number of bytes of interleaved 16-bit little-endian PCM, or an array of floats in
                [-1, 1] or of integers, with shape (samples,), (samples, channels) or (channels, samples).
                A square array is (samples, channels).
        """
        if self._is_closed:
            raise DercastError("the monitor is closed; create another for a new stream", code="invalid_input")
        events = []
        for hop in self._framer.split_chunk(chunk):
            self._hop_count += 1
            events += self._tracker.update(self._meter.measure_hop(hop), self._time)
            if self._time >= self._next_estimate_time:
                self._next_estimate_time += self._estimate_interval
                events += self._estimate_excerpt()
        return events

    def close(self) -> list[MonitorEvent]:
        """End the stream. Return a last `estimate` if there has been none, and there is enough speech."""
        was_closed, self._is_closed = self._is_closed, True
        is_due = self._is_first_estimate_pending and self._time >= _MIN_SPEECH_SECONDS
        return self._estimate_excerpt() if is_due and not was_closed else []

    def _estimate_excerpt(self) -> list[MonitorEvent]:
        """Diarize the last `_EXCERPT_SECONDS` and estimate the result, unless they have too little speech."""
        with AudioBuffer([self._meter.samples], "stream") as audio:
            audio.is_8bit = self._framer.bit_depth.is_8bit
            try:
                audio.check_quantization()
            except DercastError as error:  # The stream's alerts continue.
                logging.getLogger("dercast").warning("%s", error.cli_message)
                return []
            analysis = AudioAnalysis(audio, self._estimator.networks)
            if (
                compute_speech_duration(analysis, as_segments([0, audio.duration])).speech
                < _MIN_SPEECH_SECONDS
            ):
                return []
            estimate = self._estimator.judge(
                analysis, DiarizationPipeline()(analysis), id="stream", hypothesis="light"
            )
        assert estimate.der is not None
        self._is_first_estimate_pending = False
        return [
            MonitorEvent(
                event="estimate",
                time=self._time,
                der=estimate.der,
                interval=estimate.interval,
                start=round(self._time - audio.duration, 3),
                end=self._time,
                message=f"Expect a DER of about {estimate.der:.0%} on the last {audio.duration:.0f} s.",
            )
        ]


@cache
def _get_shared_estimator() -> Estimator:
    return Estimator(threads=1, features=False)


def _validate_integer(parameter: str, value: int, minimum: int, maximum: int) -> None:
    if not (isinstance(value, Integral) and minimum <= value <= maximum):
        raise _build_range_error(parameter, f"an integer in [{minimum}, {maximum}]", value)


def _build_range_error(parameter: str, expected: str, value: object) -> DercastError:
    return DercastError(
        f"`{parameter}` must be {expected}, got {value!r}",
        code="invalid_parameter",
        parameter=parameter,
        value=value,
    )
