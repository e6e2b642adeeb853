"""Turn a sequence of noisy measurements into `alert` and `clear` events."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dercast.estimation.advice_rules import RULES, select_signal_measurements
from dercast.monitoring.events import MonitorEvent
from dercast.monitoring.meter import ChannelMeasurement

# The values at which one window adds 0 and 1 to the evidence for an alert. They are past the threshold of
# advice, at which an alert clears, because a window varies more than a recording's median.
_EVIDENCE_RANGES = {
    "noise": (16.5, 13.5),
    "reverberation": (7.5, 6.5),
    "clipping": (0.40, 0.46),
    "narrowband": (5400, 4900),
    "low-level": (-48, -52),
    "dropouts": (0.5, 1.0),
    "echo": (0.12, 0.18),
}
_MAX_NARROWBAND_HIGH_BAND_DB = -38.0  # A window without fricatives has a low bandwidth, but exceeds this.
_ALERT_EVIDENCE = 2.0
_CLEAR_EVIDENCE = 5.0


@dataclass
class _FaultDetector:
    """A two-sided CUSUM test with hysteresis, for one measurement."""

    is_active: bool = False
    evidence: float = 0.0
    """For changing `is_active`."""
    value: float = 0.0

    def update(self, cause: str, value: float | None) -> None:
        """`value` is `None` if another fault explains the measurement."""
        if self.is_active:
            step = -1.0 if value is not None and RULES[cause].compute_severity(value) > 0 else 1.0
        elif value is None:
            step = -1.0
        else:
            zero_value, full_value = _EVIDENCE_RANGES[cause]
            step, self.value = min((value - zero_value) / (full_value - zero_value), 1.0), value
        self.evidence = max(self.evidence + step, 0.0)
        if self.evidence >= (_CLEAR_EVIDENCE if self.is_active else _ALERT_EVIDENCE):
            self.is_active, self.evidence = not self.is_active, 0.0


class AlertTracker:
    """Tracks which faults are active on each channel. Without speech, only `muted` changes."""

    def __init__(self, ignored_causes: Collection[str] = ()) -> None:
        self._ignored_causes = ignored_causes
        # By the cause, the channel that has the fault, and the channel whose speech shows it.
        self._detectors: dict[tuple[str, int, int], _FaultDetector] = {}
        self._active_values: dict[tuple[str, int], float] = {}

    def update(self, measurements: Sequence[ChannelMeasurement], time: float) -> list[MonitorEvent]:
        """Return the events that follow from one measurement of each channel at `time`."""
        active_values = {}
        for channel, (quality, muted_seconds) in enumerate(measurements, 1):
            if muted_seconds:
                active_values["muted", channel] = muted_seconds
            if quality:
                values = {
                    (cause, channel, channel): value
                    for cause, value in select_signal_measurements(quality).items()
                }
                is_wideband = quality.high_band_level > _MAX_NARROWBAND_HIGH_BAND_DB
                if is_wideband and ("narrowband", channel) not in self._active_values:
                    del values["narrowband", channel, channel]
                if len(measurements) == 2:
                    values["echo", 3 - channel, channel] = quality.returned_echo_gain
                self._update_detectors(channel, values)
        active_values |= {key[:2]: item.value for key, item in self._detectors.items() if item.is_active}
        active_values = {
            key: value for key, value in active_values.items() if key[0] not in self._ignored_causes
        }
        previous_values, self._active_values = self._active_values, active_values
        events = []
        for cause, channel in sorted(previous_values.keys() ^ active_values.keys()):
            value = active_values.get((cause, channel))
            message = "The fault has ended." if value is None else RULES[cause].message.format(value)
            events.append(
                MonitorEvent(
                    event="clear" if value is None else "alert",
                    time=time,
                    cause=cause,
                    channel=channel,
                    message=message,
                )
            )
        return events

    def _update_detectors(self, source_channel: int, values: dict[tuple[str, int, int], float]) -> None:
        for key in values:
            self._detectors.setdefault(key, _FaultDetector())
        for key, detector in self._detectors.items():
            if key[2] == source_channel:
                detector.update(key[0], values.get(key))
