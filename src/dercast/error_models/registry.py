"""Loading an error model by name or path."""

from collections.abc import Callable, Mapping

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.error_models.base import ErrorModel, ProtocolFields
from dercast.error_models.frame import FrameModel
from dercast.error_models.paper import PaperModel
from dercast.error_models.serialization import (
    BUILTIN_MODEL_DIRECTORY,
    InvalidModelError,
    ModelFile,
    report_invalid_model,
)
from dercast.error_models.turns import TurnsModel

BUILTIN_MODEL_NAMES = ("default", "paper", "turns-only")
ERROR_MODELS: Mapping[str, Callable[[ModelFile], ErrorModel]] = {
    "frames": FrameModel,
    "paper": PaperModel,
    "turns": TurnsModel,
}
"""Constructors by `ModelFile.kind`."""


def load_model(model: StrPath, protocol: ProtocolFields | None = None) -> ErrorModel:
    """Load one of `BUILTIN_MODEL_NAMES`, or the `.dercast` file at the path `model`.

    The model predicts the DER under `protocol`; by default, under its file's first.
    """
    file = ModelFile.load(
        BUILTIN_MODEL_DIRECTORY / f"{model}.dercast" if model in BUILTIN_MODEL_NAMES else model
    )
    with report_invalid_model(model):
        if file.kind not in ERROR_MODELS:
            raise InvalidModelError(f"kind is {file.kind!r}, expected one of {', '.join(ERROR_MODELS)}")
        if protocol in (None, file.protocol):
            return ERROR_MODELS[file.kind](file)
        if file.kind == "frames" and protocol in file.protocols:
            return FrameModel(file, protocol)
        assert protocol
        remedy = "pass the audio" if model == "turns-only" else "train a model for it with dercast train"
        raise DercastError(
            f"the model {model} predicts DER with {' or '.join(map(_format_protocol, file.protocols))}, "
            f"not with {_format_protocol(protocol)}; change `collar` and `skip_overlap`, or {remedy}",
            code="invalid_parameter",
            parameter="collar",
            value=protocol["collar"],
        )


def _format_protocol(protocol: ProtocolFields) -> str:
    return f"(collar {protocol.get('collar')} s, overlap {protocol.get('overlap')})"
