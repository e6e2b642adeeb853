"""The monitor's events, and their JSON form."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class MonitorEvent:
    """An `alert` when a fault starts, a `clear` when it ends, or an `estimate`. Times are seconds."""

    event: Literal["alert", "clear", "estimate"]
    time: float
    """The position in the stream at which the event was emitted."""
    cause: str | None = None
    channel: int | None = None
    """Counted from 1. Like `cause`, it is `None` in an estimate."""
    der: float | None = None
    """The estimated DER of the `light` diarizer on the stream from `start` to `end`."""
    interval: tuple[float, float] | None = None
    """The 90% prediction interval of `der`."""
    start: float | None = None
    end: float | None = None
    message: str

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that this kind of event has."""
        return {name: value for name, value in asdict(self).items() if value is not None}
