"""The schemas of responses, for /openapi.json. A later version may add keys to any object."""

from dataclasses import fields, is_dataclass
from functools import cache, reduce
from operator import or_
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, create_model

from dercast.correction.results import Correction
from dercast.estimation.results import Estimate

_OPTIONAL_KEYS = {"text", "decision"}
"""`to_dict` omits these where they are `None`."""
_PYTHON_ONLY_KEYS = {"frame_errors"}
"""`to_dict` always omits these."""


def derive_schema(annotation: Any) -> Any:
    """Return `annotation` with each dataclass and named tuple as a model: `to_dict` makes it an object."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        return reduce(or_, map(derive_schema, arguments))
    if origin is tuple:
        return origin[tuple(map(derive_schema, arguments))]
    if is_dataclass(annotation) or hasattr(annotation, "_fields"):
        return _derive_model(annotation)
    return annotation


@cache
def _derive_model(result_type: Any) -> type[BaseModel]:
    hints = get_type_hints(result_type)
    names = [field.name for field in fields(result_type)] if is_dataclass(result_type) else list(hints)
    names = [name for name in names if name not in _PYTHON_ONLY_KEYS]
    definitions: dict[str, Any] = {
        name: (derive_schema(hints[name]), None if name in _OPTIONAL_KEYS else ...) for name in names
    }
    return create_model(result_type.__name__, __doc__=result_type.__doc__, **definitions)


EstimateResponse = create_model(
    "EstimateResponse", __base__=derive_schema(Estimate), __doc__=Estimate.__doc__, format=(int, ...)
)


class CorrectResponse(derive_schema(Correction)):  # type: ignore[misc]
    format: int
    corrected: str = Field(description="The hypothesis's file with the changes applied.")
    corrected_encoding: Literal["utf-8", "base64"] = Field(description="base64 unless the file is UTF-8.")


class Score(BaseModel):
    """`total`, `miss`, `false_alarm` and `confusion` are seconds. Rates are null without reference speech."""

    total: float
    miss: float
    false_alarm: float
    confusion: float
    der: float | None
    jer: float | None
    speakers: int
    counts: dict[str, Any] | None = Field(None, description="With `metrics`, which adds a key for each too.")


class RecordingScore(Score):
    id: str
    mapping: dict[str, str]
    notes: list[str]
    reference_fingerprint: str
    uem_fingerprint: str | None
    explanation: dict[str, Any] | None = None


class ScoreResponse(BaseModel):
    format: int
    protocol: dict[str, Any]
    recordings: list[RecordingScore]
    overall: Score


class Health(BaseModel):
    status: Literal["ready", "loading"]
    version: str
