"""The options of the cascade that `diarize --system auto` runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.diarization.pipeline import DiarizationPipeline
from dercast.formats import TurnsSource
from dercast.formats.registry import TimeUnit
from dercast.routing.command import DiarizerCommand

type DiarizerCallback = Callable[[Any], TurnsSource]
"""Takes a recording as the caller passed it (a path as a `Path`), and returns its turns."""
type ExternalDiarizer = DiarizerCallback | DiarizerCommand


@dataclass(frozen=True)
class RoutingOptions:
    """`diarize_many` documents the fields."""

    budget: float | None = None
    escalate_above: float | None = None
    escalate_confusion: float | None = None
    model: StrPath | None = None
    hypothesis: TurnsSource | None = None
    robust: DiarizerCallback | DiarizationPipeline | None = None
    robust_command: str | Sequence[StrPath] | None = None
    robust_timeout: float | None = None
    time_unit: TimeUnit | None = None

    def __post_init__(self) -> None:
        if self.robust is not None and not callable(self.robust):
            parameter = "robust"
            problem = (
                f"must be a function from a recording to its turns, got {self.robust!r}; "
                "pass a command as `robust_command`"
            )
        elif self.robust is not None and self.robust_command is not None:
            parameter, problem = "robust", "cannot be combined with `robust_command`; pass one of them"
        elif self.robust_timeout is not None and self.robust_command is None:
            parameter, problem = "robust_timeout", "requires `robust_command`"
        else:
            return
        raise DercastError(
            f"`{parameter}` {problem}",
            code="invalid_parameter",
            parameter=parameter,
            value=getattr(self, parameter),
        )

    @property
    def implies_routing(self) -> bool:
        """Whether a stage of the cascade is specified, which makes `auto` the default system."""
        return any(stage is not None for stage in (self.hypothesis, self.robust, self.robust_command))

    def build_external_diarizer(self) -> ExternalDiarizer | None:
        """Return the caller's command or function, or `None` if the fallback diarizer is built in."""
        if self.robust_command is not None:
            return DiarizerCommand.parse(self.robust_command, self.robust_timeout)
        return None if isinstance(self.robust, DiarizationPipeline) else self.robust
