"""Request bodies. Each field is the keyword of the same name of the route's Python function."""

from collections import Counter
from typing import Annotated, Literal, Self

from fastapi import Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, model_validator

from dercast.core.errors import DercastError
from dercast.estimation.results import CAUSES
from dercast.formats.registry import READABLE_FORMATS, TimeUnit
from dercast.scoring.protocol import CONVENTIONS

_LIST_FIELDS = {"expect", "metrics"}

Cause = Annotated[str, Field(json_schema_extra={"enum": list(CAUSES)})]
Format = Annotated[str, Field(json_schema_extra={"enum": list(READABLE_FORMATS)})]
System = Literal["light", "pyannote", "channels"]
"""Omits `wespeaker`, with which a request could start a download."""
Convention = Annotated[str, Field(json_schema_extra={"enum": list(CONVENTIONS)})]
Ordinal = Annotated[int, Field(ge=1, le=1000)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _TurnsForm(BaseModel):
    """A field that is omitted takes the function's default. The function validates the enumerations."""

    model_config = ConfigDict(extra="forbid")

    format: Format | None = Field(None, description="The hypothesis's format, if it is not detected.")
    time_unit: TimeUnit | None = Field(None, description="The unit of bare numbers, if it is ambiguous.")


class _AudioForm(_TurnsForm):
    audio: UploadFile = Field(description="A recording. Its file name without the extension is its id.")
    channel: Ordinal | None = Field(None, description="The only channel to use; by default, they are mixed.")
    track: Ordinal | Literal["all"] | None = Field(None, description="The audio track to use.")


class _ProtocolFields(BaseModel):
    uem: UploadFile | None = Field(None, description="The regions to include; by default, all.")
    collar: NonNegative | None = Field(None, description="Seconds excluded on each side of a boundary.")
    skip_overlap: bool | None = Field(None, description="Exclude time in which speakers overlap.")


class EstimateForm(_ProtocolFields, _AudioForm):
    hypothesis: UploadFile | None = Field(None, description="Turns; by default, `system` diarizes the audio.")
    embeddings: UploadFile | None = Field(None, description="The diarizer's speaker embeddings, as .npz.")
    expect: list[Cause] = Field([], description="Causes of advice that are normal here. Repeatable.")
    features: bool | None = Field(None, description="False saves time by omitting the paper's features.")
    escalate_above: NonNegative | None = Field(None, description="Add `decision`: escalate above this DER.")
    escalate_confusion: NonNegative | None = Field(None, description="The same, for the confusion rate.")
    system: System | None = Field(None, description="The built-in diarizer, without a `hypothesis`.")
    num_speakers: Ordinal | None = None
    min_speakers: Ordinal | None = None
    max_speakers: Ordinal | None = None

    @model_validator(mode="after")
    def validate_single_hypothesis(self) -> Self:
        for name in ("system", "num_speakers", "min_speakers", "max_speakers"):
            if self.hypothesis and getattr(self, name):
                message = f"`{name}` configures the built-in diarizer; omit either it or `hypothesis`"
                raise DercastError(message, code="invalid_parameter", parameter=name)
        return self


class ScoreForm(_ProtocolFields, _TurnsForm):
    reference: UploadFile
    hypothesis: UploadFile
    reference_format: Format | None = Field(None, description="The reference's, if it is not detected.")
    convention: Convention | None = Field(None, description="Reproduce that tool's numbers.")
    explain: bool | None = Field(None, description="Add each recording's `explanation`.")
    metrics: list[str] = Field([], description="More metrics, such as `purity`, or `all`. Repeatable.")


class CorrectForm(_AudioForm):
    hypothesis: UploadFile
    min_probability: float | None = Field(None, ge=0, le=1, description="Needed to apply a suggestion.")


async def reject_ignored_values(request: Request) -> None:
    """Reject what FastAPI would drop silently: query parameters, and all but the last of a repeated field."""
    for name in request.query_params:
        message = f"pass `{name[:40]}` as a form field, not in the URL"
        raise DercastError(message, code="invalid_parameter", parameter=name[:40])
    form = await request.form()
    for name, count in Counter(name for name, _ in form.multi_items()).items():
        if count > 1 and name not in _LIST_FIELDS:
            message = f"`{name[:40]}` was passed {count} times; send a request for each"
            raise DercastError(message, code="invalid_parameter", parameter=name[:40])
