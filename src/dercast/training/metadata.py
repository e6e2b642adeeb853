"""The checks and model file metadata that all kinds of training share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from dercast import scoring
from dercast.core.errors import DercastError
from dercast.error_models.base import ProtocolFields, build_protocol_fields

MIN_GROUP_COUNT = 10


class LabeledExample(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def hypothesis(self) -> str: ...
    @property
    def duration(self) -> float: ...
    @property
    def der(self) -> float: ...
    @property
    def fingerprints(self) -> Sequence[str]: ...


def validate_group_count(groups: Iterable[str]) -> None:
    if (count := len(set(groups))) < MIN_GROUP_COUNT:
        raise DercastError(
            f"training needs {MIN_GROUP_COUNT} or more recordings (or groups) with reference speech and a "
            f"hypothesis, got {count}; add some, or create some with dercast simulate",
            code="insufficient_data",
        )


def serialize_protocol(protocol: scoring.Protocol) -> ProtocolFields:
    return build_protocol_fields(protocol.collar, protocol.skip_overlap)


def summarize_examples(examples: Sequence[LabeledExample]) -> dict[str, Any]:
    """Return the `training` field of a model file."""
    durations = {(example.id, *example.fingerprints): example.duration for example in examples}
    return {
        "recordings": len(durations),
        "hours": round(sum(durations.values()) / 3600, 3),
        "outputs": dict(Counter(example.hypothesis for example in examples)),
        "mean_der": round(float(np.mean([example.der for example in examples])), 4),
    }


def collect_fingerprints(
    examples: Iterable[LabeledExample], inherited: Iterable[str] = ()
) -> tuple[str, ...]:
    return tuple(sorted({*inherited, *(value for example in examples for value in example.fingerprints)}))
