"""The choices that a DER depends on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dercast.core.errors import DercastError
from dercast.version import __version__


class Convention(NamedTuple):
    """The switches that turn the default algorithm into another tool's."""

    reference_extent: bool = False
    """Without a UEM, score from the first reference time to the last, instead of everything."""
    map_before_removal: bool = False
    """Fit the mapping before collars and overlap are removed."""
    boundaries_as_written: bool = False
    """Place collars and find overlap without first merging each speaker's overlapping turns."""
    collar_empty_turns: bool = False
    """A turn of zero duration gets a collar."""
    count_each_turn: bool = False
    """A speaker in two turns at once counts twice."""
    ties_by_name: bool = False
    """Speakers are tried in the order of their names, instead of the order in which they speak."""
    jer_shares_mapping: bool = False
    """JER uses DER's mapping, instead of the one that minimises it."""
    purity_ignores_uem: bool = False
    """Purity and coverage count the time outside the UEM too."""


CONVENTIONS = {
    "default": Convention(),
    "md-eval": Convention(
        reference_extent=True,
        map_before_removal=True,
        boundaries_as_written=True,
        collar_empty_turns=True,
        ties_by_name=True,
    ),
    "pyannote": Convention(
        boundaries_as_written=True,
        count_each_turn=True,
        ties_by_name=True,
        jer_shares_mapping=True,
        purity_ignores_uem=True,
    ),
}


@dataclass(frozen=True)
class Protocol:
    collar: float = 0.0
    """Seconds excluded on each side of every reference boundary."""
    skip_overlap: bool = False
    convention: str = "default"
    uem: bool = False

    def __post_init__(self) -> None:
        if self.convention not in CONVENTIONS:
            message = f"`convention` must be one of {', '.join(CONVENTIONS)}, got {self.convention!r}"
            raise DercastError(
                message, code="invalid_parameter", parameter="convention", value=self.convention
            )
        if not 0 <= self.collar < math.inf:
            message = f"`collar` must be the seconds on each side, finite and >= 0, got {self.collar}"
            raise DercastError(message, code="invalid_parameter", parameter="collar", value=self.collar)

    @property
    def rules(self) -> Convention:
        return CONVENTIONS[self.convention]

    def to_dict(self) -> dict[str, str | float]:
        rules = self.rules
        extent = "first to last reference time" if rules.reference_extent else "whole recording"
        mapping_region = (
            "before collars and overlap are removed" if rules.map_before_removal else "that is scored"
        )
        return {
            "tool": "dercast",
            "version": __version__,
            "convention": self.convention,
            "region": "UEM" if self.uem else extent,
            "collar": float(self.collar),
            "collar_applies": "each side",
            "overlap": "skipped" if self.skip_overlap else "scored",
            "channels": "ignored",
            "boundaries": "exact (1 ns)",
            "mapping": f"optimal one-to-one per recording, on the time {mapping_region}",
            "jer_mapping": "DER's" if rules.jer_shares_mapping else "minimises JER",
        }


def describe_protocol_difference(first: Mapping[str, object], second: Mapping[str, object]) -> str:
    """List the settings in which two results of `Protocol.to_dict` differ; empty if they are equal."""
    keys = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    if "convention" in keys:
        keys = [key for key in keys if key not in ("mapping", "jer_mapping")]
    return ", ".join(f"{key} is {first.get(key)!r} against {second.get(key)!r}" for key in keys)
