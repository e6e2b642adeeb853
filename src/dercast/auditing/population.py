"""Saved estimates as arrays: about 100 bytes for each result, so that millions fit in memory."""

import math
import struct
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple, get_args
from zlib import crc32

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.types import FloatArray, IntArray
from dercast.datasets.matching import format_id_list
from dercast.estimation.aggregation import get_pooling_name
from dercast.estimation.results import Estimate, Status
from dercast.estimation.summary import build_missing_column_error, build_natural_sort_key
from dercast.formats.ids import normalize_id

MAX_HYPOTHESES = 100
MAX_GROUPS = 1_000
COMPONENTS = ("miss", "false_alarm", "confusion")
_STATUSES: tuple[str, ...] = get_args(Status)
_RATE_FIELDS = ("der", *COMPONENTS)
_NUMERIC_FIELDS = ("duration", "total", *_RATE_FIELDS)
_ROW = struct.Struct("<QHBB6f")
_ROW_TYPE = np.dtype(
    [("key", "<u8"), ("group", "<u2"), ("hypothesis", "u1"), ("status", "u1")]
    + [(name, "<f4") for name in _NUMERIC_FIELDS]
)
_NO_SPEECH_FRACTION = 0.1
"""The speaker time anticipated where none was detected, relative to another recording of that length."""
_MIN_TOTAL_SECONDS = 0.1
_MAX_VALUE = 1e30


def compute_recording_key(recording_id: str) -> int:
    """Return the 64-bit hash that identifies a recording in a population and in a sample's file."""
    content = normalize_id(recording_id).encode(errors="backslashreplace")
    return int.from_bytes(blake2b(content, digest_size=8).digest())


class HypothesisEstimates(NamedTuple):
    """One hypothesis's results, except those with the status `error`.

    Attributes:
        indices: (count,) sorted indices of their recordings.
        totals: (count,) estimated speaker seconds; 0 unless the status is `ok`.
        rates: (4, count) the estimated DER and `COMPONENTS`. A missing hypothesis misses all speech.
        is_missing: (count,) whether the status is `no-hypothesis`.
        statuses: The number of results with each status, `error` included.
    """

    indices: IntArray
    totals: FloatArray
    rates: FloatArray
    is_missing: np.ndarray
    statuses: dict[str, int]


@dataclass(frozen=True)
class Population:
    """The recordings that have a result other than `error`, in the order of their keys.

    Attributes:
        keys: (recording_count,) from `compute_recording_key`.
        positions: (recording_count,) the position of one of the recording's results in the input.
        durations: (recording_count,) in seconds, or `totals` where the audio was not read.
        totals: (recording_count,) positive estimated speaker seconds, averaged over the hypotheses.
        group_indices: (recording_count,) into `group_values`.
        group_values: The values of the `by` column, in natural order.
        protocols: The distinct protocols that the estimates predict.
        fingerprints: Digests of the ids and of the estimates, which do not depend on the results' order.
    """

    keys: IntArray
    positions: IntArray
    durations: FloatArray
    totals: FloatArray
    group_indices: IntArray
    group_values: list[str]
    hypotheses: Mapping[str | None, HypothesisEstimates]
    models: list[str]
    protocols: list[Mapping[str, float | str]]
    fingerprints: tuple[str, str]
    notes: list[str]

    @cached_property
    def mean_ders(self) -> FloatArray:
        """(recording_count,) each recording's estimated DER, averaged over its hypotheses."""
        sums, counts = np.zeros((2, len(self.keys)))
        for estimates in self.hypotheses.values():
            sums[estimates.indices] += estimates.rates[0]
            counts[estimates.indices] += 1
        mean_ders: FloatArray = sums / counts
        return mean_ders

    def split_by_group(self, indices: IntArray) -> list[IntArray]:
        """Return, for each of `group_values`, the ascending positions in `indices` of its recordings."""
        groups = self.group_indices[indices]
        counts = np.bincount(groups, minlength=len(self.group_values))
        return np.split(np.argsort(groups, kind="stable"), np.cumsum(counts)[:-1])

    def find_index(self, key: int) -> int | None:
        index = int(np.searchsorted(self.keys, np.uint64(key)))
        return index if index < len(self.keys) and int(self.keys[index]) == key else None


class PopulationBuilder:
    """Collects a stream of estimates. `by` is the manifest column that groups them."""

    def __init__(self, by: str | None = None) -> None:
        self._by = by
        self._rows = array("B")
        self._hypothesis_indices: dict[str | None, int] = {}
        self._group_indices: dict[str, int] = {}
        self._column_names: set[str] = set()
        self._protocol_by_model: dict[tuple[str, object], Mapping[str, float | str]] = {}
        self._statuses: Counter[tuple[str | None, str]] = Counter()
        self._example_ids: dict[tuple[str | None, str], list[str]] = {}

    def add(self, estimate: Estimate, name: str | None = None) -> int:
        """Add a result of the hypothesis `name` (by default its own), and return its recording's key."""
        name = name or get_pooling_name(estimate)
        hypothesis = self._hypothesis_indices.setdefault(name, len(self._hypothesis_indices))
        value = str(estimate.columns.get(self._by, "")) if self._by else ""
        group = self._group_indices.setdefault(value, len(self._group_indices))
        if hypothesis == MAX_HYPOTHESES:
            message = f"the results have more than {MAX_HYPOTHESES} hypotheses; use one name for each system"
            raise DercastError(message, code="limit_exceeded")
        if group == MAX_GROUPS:
            message = f"the results have more than {MAX_GROUPS:,} groups; set `by` to a coarser column"
            raise DercastError(message, code="limit_exceeded", parameter="by", value=self._by)
        self._column_names.update(estimate.columns)
        self._statuses[name, estimate.status] += 1
        if estimate.status != "ok" and self._statuses[name, estimate.status] <= 3:
            self._example_ids.setdefault((name, estimate.status), []).append(estimate.id)
        if estimate.status == "ok":
            protocol = estimate.protocol or {}
            self._protocol_by_model[estimate.model or "", str(protocol)] = protocol
        key = compute_recording_key(estimate.id)
        values = (getattr(estimate, field) for field in _NUMERIC_FIELDS)
        numbers = (math.nan if value is None else min(value, _MAX_VALUE) for value in values)
        self._rows.frombytes(_ROW.pack(key, group, hypothesis, _STATUSES.index(estimate.status), *numbers))
        return key

    def build_population(self, source_name: str) -> Population:
        """Return the population. `source_name` names the results in errors."""
        all_rows = np.frombuffer(self._rows, _ROW_TYPE)
        if not (all_rows["status"] == _STATUSES.index("ok")).any():
            message = f"{source_name}: no estimates; pass a file that `dercast estimate --output` wrote"
            raise DercastError(message, code="invalid_results")
        if self._by is not None and self._by not in self._column_names:
            raise build_missing_column_error(self._by, self._column_names)
        positions = np.flatnonzero(all_rows["status"] != _STATUSES.index("error"))
        positions = positions[np.lexsort((all_rows["hypothesis"][positions], all_rows["key"][positions]))]
        rows = all_rows[positions]
        is_first = np.append(True, rows["key"][1:] != rows["key"][:-1])
        indices = np.cumsum(is_first) - 1
        for is_invalid, problem in [
            (rows["hypothesis"][1:] == rows["hypothesis"][:-1], "the same id and hypothesis"),
            (rows["group"][1:] != rows["group"][:-1], f"the same id but another {self._by}"),
        ]:
            if len(conflicts := np.flatnonzero(is_invalid & ~is_first[1:])):
                first, second = sorted(positions[conflicts[0] : conflicts[0] + 2] + 1)
                raise DercastError(
                    f"{source_name}: results {first} and {second} have {problem}; pass each run once, and "
                    "use a unique name for each recording and each hypothesis",
                    code="duplicate_id",
                )
        durations, totals = _impute_lengths(rows, indices)
        group_values = sorted(self._group_indices, key=build_natural_sort_key)
        group_ranks = np.argsort([self._group_indices[value] for value in group_values])
        keys = rows["key"][is_first]
        protocols = {str(sorted(protocol.items())): protocol for protocol in self._protocol_by_model.values()}
        return Population(
            keys=keys,
            positions=positions[is_first],
            durations=durations,
            totals=totals,
            group_indices=group_ranks[rows["group"][is_first]],
            group_values=group_values,
            hypotheses={
                name: self._select_hypothesis(name, rows, indices) for name in self._hypothesis_indices
            },
            models=list(dict.fromkeys(model for model, _ in self._protocol_by_model)),
            protocols=list(protocols.values()),
            fingerprints=(_compute_digest(keys), _compute_digest(_mix_estimates(rows))),
            notes=list(self._iterate_status_notes()),
        )

    def _select_hypothesis(
        self, name: str | None, rows: np.ndarray, indices: IntArray
    ) -> HypothesisEstimates:
        is_selected = rows["hypothesis"] == self._hypothesis_indices[name]
        statuses = rows["status"][is_selected]
        is_missing = statuses == _STATUSES.index("no-hypothesis")
        totals = np.nan_to_num(rows["total"][is_selected]) * (statuses == _STATUSES.index("ok"))
        rates = np.nan_to_num([rows[field][is_selected] for field in _RATE_FIELDS])
        rates[:2, is_missing] = 1.0
        counts = {status: count for status in _STATUSES if (count := self._statuses[name, status])}
        return HypothesisEstimates(indices[is_selected], totals, rates, is_missing, counts)

    def _iterate_status_notes(self) -> Iterable[str]:
        consequences = {
            "error": "They are excluded, so the metrics do not cover them",
            "no-hypothesis": "All of their speech counts as missed",
        }
        for (name, status), ids in self._example_ids.items():
            if status in consequences:
                count = self._statuses[name, status]
                examples = format_id_list(ids) + (", ..." if count > len(ids) else "")
                summary = f"Results of {name} with status {status}: {count:,} ({examples})."
                yield f"{summary} {consequences[status]}."


def _impute_lengths(rows: np.ndarray, indices: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return each recording's duration and speaker time. Those without an estimate get a typical one."""

    def average_by_recording(values: FloatArray) -> FloatArray:
        counts = np.bincount(indices, values > 0)
        means: FloatArray = np.bincount(indices, np.nan_to_num(values)) / np.where(counts, counts, np.nan)
        return means

    durations, totals = average_by_recording(rows["duration"]), average_by_recording(rows["total"])
    is_known = totals > 0
    typical_total = totals[is_known].mean() if is_known.any() else 1.0
    imputed_totals = np.nan_to_num(durations, nan=typical_total)
    # Without a duration, `no-speech` means only that the hypothesis is empty.
    is_silent = np.bincount(
        indices, (rows["status"] == _STATUSES.index("no-speech")) & (rows["duration"] > 0)
    )
    imputed_totals[is_silent > 0] *= _NO_SPEECH_FRACTION
    totals = np.maximum(np.where(is_known, totals, imputed_totals), _MIN_TOTAL_SECONDS)
    return np.where(durations > 0, durations, totals), totals


def _mix_estimates(rows: np.ndarray) -> IntArray:
    """Return a sorted value for each result that depends on its recording, status and DER."""
    ders = np.nan_to_num(rows["der"]).view("<u4").astype(np.uint64)
    values: IntArray = rows["key"] ^ (ders << np.uint64(2)) ^ rows["status"]
    return np.sort(values)


def _compute_digest(values: IntArray) -> str:
    return f"{crc32(values.astype('<u8').tobytes()):08x}"
