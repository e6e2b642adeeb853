"""The service's settings."""

from dataclasses import dataclass

from dercast.audio.limits import MAX_AUDIO_SECONDS
from dercast.core.errors import DercastError
from dercast.core.types import StrPath

_MAX_COUNT = 1_000_000


@dataclass(frozen=True)
class Limits:
    """`serve` documents the fields."""

    max_upload_mb: float
    max_duration: float
    max_queue: int
    max_streams: int
    upload_timeout: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            allows_zero = name in ("max_queue", "max_streams")
            maximum = MAX_AUDIO_SECONDS if name == "max_duration" else _MAX_COUNT
            if not (0 < value <= maximum or (allows_zero and value == 0)):
                message = f"`{name}` must be in {'[' if allows_zero else '('}0, {maximum}], got {value:g}"
                raise DercastError(message, code="invalid_parameter", parameter=name, value=value)

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_mb * 1_000_000)


@dataclass(frozen=True)
class WorkerOptions:
    """What a request cannot choose. `model`, `networks` and `device` are keywords of `estimate`."""

    model: StrPath
    networks: StrPath | None
    device: str
    max_duration: float
