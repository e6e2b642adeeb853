"""A diarizer's name with its options, and its result."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from dercast.core.display import Plottable
from dercast.core.errors import DercastError
from dercast.diarization.registry import SYSTEMS, create_diarizer

if TYPE_CHECKING:
    from dercast.analysis import AudioAnalysis
    from dercast.core.embeddings import Embeddings
    from dercast.core.turns import Turns

MAX_SPEAKERS = 100
_MIN_STEP = 0.25


@dataclass(frozen=True)
class Diarization(Plottable):
    turns: Turns
    system: DiarizationPipeline | None
    embeddings: Embeddings | None = None
    """The embeddings that were clustered, with their labels."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """Warnings about the recording: those of its audio, then the diarizer's."""

    def to_dict(self) -> dict[str, Any]:
        return {"system": self.system and str(self.system), **self.turns.to_dict(), "notes": list(self.notes)}

    def _get_summary(self) -> dict[str, Any]:
        return {"system": self.system and str(self.system), **self.turns._get_summary()}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return self.turns._get_table_rows()

    def _get_table_columns(self) -> tuple[str, ...]:
        return self.turns._get_table_columns()


@dataclass(frozen=True)
class DiarizationPipeline:
    """Call it on an analysis to diarize. Saved fingerprints include the fields' names and order."""

    name: str = "light"
    embedder: str = "ge2e"
    step: float | None = None
    """Seconds between windows. `None` is the diarizer's default, here and for `threshold`."""
    threshold: float | None = None
    """The Euclidean distance between unit vectors above which clusters are not merged."""
    num_speakers: int | None = None
    min_speakers: int | None = None
    max_speakers: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "embedder", str(self.embedder))
        if self.name not in SYSTEMS:
            raise _build_range_error("system", f"one of {', '.join(SYSTEMS)}", self.name)
        counts = self._get_specified("min_speakers", "num_speakers", "max_speakers")
        if [1, *counts.values(), MAX_SPEAKERS] != sorted([1, *counts.values(), MAX_SPEAKERS]):
            raise DercastError(
                f"expected 1 <= `min_speakers` <= `num_speakers` <= `max_speakers` <= {MAX_SPEAKERS}, got "
                + ", ".join(f"`{name}={count}`" for name, count in counts.items()),
                code="invalid_parameter",
                parameter=next(iter(counts)),
                value=next(iter(counts.values())),
            )
        if self.threshold is not None and not 0 <= self.threshold <= 2:
            raise _build_range_error(
                "threshold", "a distance between unit vectors, in [0, 2]", self.threshold
            )
        create_diarizer(self)

    def __str__(self) -> str:
        return create_diarizer(self).description

    def __call__(self, analysis: AudioAnalysis) -> Diarization:
        diarization = create_diarizer(self).diarize(analysis)
        return replace(diarization, notes=(*analysis.audio.notes, *diarization.notes))

    @property
    def speaker_bounds(self) -> tuple[int, int | None]:
        """The minimum and maximum speaker counts."""
        return self.num_speakers or self.min_speakers or 1, self.num_speakers or self.max_speakers

    def resolve_step(self, default: float, maximum: float) -> float:
        """Return `step` in seconds, or `default` if it is unspecified."""
        if self.step is not None and not _MIN_STEP <= self.step <= maximum:
            raise _build_range_error(
                "step", f"in [{_MIN_STEP}, {maximum:g}] seconds for {self.name}", self.step
            )
        return self.step or default

    def reject_options(self, *names: str) -> None:
        """Raise `DercastError` if any of these fields differs from its default."""
        for name, value in self._get_specified(*names).items():
            raise DercastError(
                f"`system={self.name!r}` does not support `{name}={value!r}`; omit it",
                code="invalid_parameter",
                parameter=name,
                value=value,
            )

    def _get_specified(self, *names: str) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in names if getattr(self, name) != getattr(type(self), name)
        }


def _build_range_error(parameter: str, expected: str, value: object) -> DercastError:
    return DercastError(
        f"`{parameter}` must be {expected}, got {value!r}",
        code="invalid_parameter",
        parameter=parameter,
        value=value,
    )
