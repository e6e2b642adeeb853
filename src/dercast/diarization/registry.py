"""The diarizer protocol, and the built-in diarizers by name."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from dercast.analysis import AudioAnalysis
    from dercast.diarization.pipeline import Diarization, DiarizationPipeline

# To add a diarizer, implement `Diarizer` in a module of this package and list it here.
_DIARIZERS = {
    "light": "agglomerative:LightDiarizer",
    "pyannote": "agglomerative:PyannoteDiarizer",
    "wespeaker": "spectral:SpectralDiarizer",
    "channels": "channels:ChannelDiarizer",
}
SYSTEMS = tuple(_DIARIZERS)


class Diarizer(Protocol):
    def __init__(self, pipeline: DiarizationPipeline) -> None:
        """Raise `DercastError` for an option of `pipeline` that the algorithm does not support."""

    @property
    def description(self) -> str:
        """The value of a result's `hypothesis` key."""

    def diarize(self, analysis: AudioAnalysis) -> Diarization: ...


def create_diarizer(pipeline: DiarizationPipeline) -> Diarizer:
    """Import and instantiate the diarizer that `pipeline.name` selects."""
    diarizer_class: type[Diarizer] = resolve_name(f"{__package__}.{_DIARIZERS[pipeline.name]}")
    return diarizer_class(pipeline)
