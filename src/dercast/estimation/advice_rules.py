"""The thresholds and recommendations that advice and the monitor's alerts share."""

from collections.abc import Collection
from typing import NamedTuple

from dercast.core.errors import DercastError
from dercast.features.quality import SignalQuality


class AdviceRule(NamedTuple):
    measurement: str
    threshold: float
    """The value at which the issue begins."""
    severe_threshold: float
    severity_weight: float
    """A heuristic for how much a severe issue degrades diarization, which orders the advice."""
    message: str
    """A format string for the measured value."""

    def compute_severity(self, value: float) -> float:
        """Return a positive number if `value` is past `threshold`."""
        return self.severity_weight * min(
            (value - self.threshold) / (self.severe_threshold - self.threshold), 1.25
        )

    def format_message(self, value: float, channel: int | None) -> str:
        return ("" if channel is None else f"Channel {channel}: ") + self.message.format(value)


RULES = {
    "noise": AdviceRule(
        "signal-to-noise ratio (dB)",
        threshold=19,
        severe_threshold=7,
        severity_weight=1,
        message="The speech is only {:.0f} dB above the background; aim for 25 dB or more. "
        "Turn off fans and music, close the windows, or move the microphone closer to the people speaking.",
    ),
    "reverberation": AdviceRule(
        "fade in 50 ms (dB)",
        threshold=8,
        severe_threshold=5,
        severity_weight=1,
        message="The room reverberates: sounds fade by only {:.1f} dB in 50 ms, against over 10 dB close up. "
        "Move the microphone closer, use headsets, or choose a smaller room with soft furnishings.",
    ),
    "clipping": AdviceRule(
        "share of loud samples near the ceiling",
        threshold=0.36,
        severe_threshold=0.5,
        severity_weight=0.7,
        message="The loud parts are flattened: {:.0%} of the loud samples are within 6 dB of the ceiling, "
        "against under 30% in undistorted speech. Lower the input gain; turning the file down will not help.",
    ),
    "narrowband": AdviceRule(
        "bandwidth (Hz)",
        threshold=5500,
        severe_threshold=4250,
        severity_weight=0.5,
        message="The sound ends at about {:.0f} Hz, as on a telephone, so voices are harder to tell apart. "
        "Record at 16 kHz or more, and avoid dial-in lines and Bluetooth headsets. "
        "For telephone calls, --expect narrowband declares this normal.",
    ),
    "low-level": AdviceRule(
        "level (dBFS)",
        threshold=-46,
        severe_threshold=-56,
        severity_weight=0.4,
        message="The recording is very quiet, at {:.0f} dBFS; aim for -30 to -20. "
        "Raise the input gain, check that the right microphone is chosen, or move it closer.",
    ),
    "overlap": AdviceRule(
        "share of speech overlapped",
        threshold=0.15,
        severe_threshold=0.35,
        severity_weight=0.9,
        message="People talk over each other in {:.0%} of the speech. "
        "Ask them to take turns, or record each person on a channel of their own.",
    ),
    "similar-voices": AdviceRule(
        "voice similarity (cosine)",
        threshold=0.6,
        severe_threshold=0.75,
        severity_weight=0.4,
        message="Two of the speakers sound alike (similarity {:.2f}). Check that they are not one person; "
        "if not, give them separate microphones, or tell the diarizer how many people speak.",
    ),
    "muted": AdviceRule(
        "digital silence (s)",
        threshold=0,
        severe_threshold=10,
        severity_weight=1.2,
        message="There is no signal for {:.0f} s: digital silence, not a pause. "
        "Unmute the microphone, and check its cable and that it is the selected input.",
    ),
    "dropouts": AdviceRule(
        "gaps per second of speech",
        threshold=0.4,
        severe_threshold=1.2,
        severity_weight=1.1,
        message="The speech cuts out {:.1f} times a second, as when packets are lost. "
        "Use a wired network, close programs that load the network or CPU, or enlarge the audio buffer.",
    ),
    "echo": AdviceRule(
        "echo amplitude (fraction of the speech's)",
        threshold=0.1,
        severe_threshold=0.2,
        severity_weight=1.05,
        message="A delayed copy of the speech is heard, at {:.0%} of its amplitude. "
        "Use headphones or turn echo cancellation on, and mute other devices in the room.",
    ),
}

_MIN_REVERBERANT_RISE_TO_DECAY = 1.2  # Noise slows the decay too, but it slows the rise as much.
_MAX_NOISY_PAUSE_SNR = 11.0  # dB. Stricter than the noise rule, since pauses also contain breaths.
_MAX_NOISY_REVERBERANT_SNR = 6.0  # dB. Reverberation raises the noise floor, but not this far.
_MIN_PAUSE_DETECTION_LEVEL = -40.0  # dBFS.


def validate_causes(expect: Collection[str]) -> frozenset[str]:
    """Return the causes in `expect`, which may be a single string."""
    causes = frozenset([expect] if isinstance(expect, str) else expect)
    if unknown := causes - RULES.keys():
        raise DercastError(
            f"`expect` must be one of {', '.join(RULES)}, got {min(unknown)!r}",
            code="invalid_parameter",
            parameter="expect",
            value=min(unknown),
        )
    return causes


def select_signal_measurements(quality: SignalQuality) -> dict[str, float]:
    """Return measurements by cause, omitting those that another issue explains."""
    values = {"low-level": quality.level}
    if not quality.speech_fraction:  # The other thresholds assume speech.
        return values
    values |= {"clipping": quality.clipping_ratio, "narrowband": quality.bandwidth}
    values |= {"dropouts": quality.dropout_rate, "echo": quality.echo_gain}
    if quality.echo_gain > RULES["echo"].severe_threshold:  # It fills the decays and the pauses.
        return values
    if (
        quality.rise_to_decay_ratio > _MIN_REVERBERANT_RISE_TO_DECAY
        and quality.energy_decay < RULES["reverberation"].threshold
    ):
        values["reverberation"] = quality.energy_decay
        if quality.stationary_snr < _MAX_NOISY_REVERBERANT_SNR:
            values["noise"] = quality.stationary_snr
    elif (
        quality.pause_snr < _MAX_NOISY_PAUSE_SNR
        # Quiet speech and speech with dropouts may be classified as pauses.
        and quality.level > _MIN_PAUSE_DETECTION_LEVEL
        and quality.dropout_rate < RULES["dropouts"].threshold
    ):
        values["noise"] = min(quality.stationary_snr, quality.pause_snr)
    else:
        values["noise"] = quality.stationary_snr
    return values
