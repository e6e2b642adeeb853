"""Loading the result that `score --json` saved."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.scoring.counts import COUNTS_TYPE_BY_GROUP, MetricCounts
from dercast.scoring.protocol import Protocol
from dercast.scoring.results import FORMAT, RecordingScore, Score, Scores

_REMEDY = "save it with `dercast score REFERENCE HYPOTHESIS --json > FILE`"


class SavedRecording(NamedTuple):
    score: Score
    reference_fingerprint: object
    uem_fingerprint: object


class SavedScores(NamedTuple):
    name: str
    protocol: Mapping[str, Any]
    recordings: Mapping[str, SavedRecording]


def read_saved_scores(path: StrPath, name: str) -> list[SavedScores]:
    """Return the file's scores as the system `name`, or those of its several hypotheses under their names."""
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        message = f"{path}: cannot be read ({error.strerror}); check the path"
        raise DercastError(message, code="unreadable_file") from error
    except (ValueError, RecursionError) as error:
        raise _build_error(path, f"not one JSON object ({error}); {_REMEDY}") from error
    with _convert_errors(path):
        entries = (
            [(str(item["hypothesis"]), item) for item in content["hypotheses"]]
            if "hypotheses" in content
            else [(name, content)]
        )
    return [parse_saved_scores(item, item_name, path) for item_name, item in entries]


def parse_saved_scores(content: Any, name: str, source: StrPath) -> SavedScores:
    """Parse `Scores.to_dict()`. `name` is the system's, and `source` is for error messages."""
    with _convert_errors(source):
        protocol, rows = dict(content["protocol"]), content["recordings"]
        if content["format"] != FORMAT:
            raise _build_error(source, f"has format {content['format']!r}, expected {FORMAT}; score it again")
        recordings = {str(row["id"]): _parse_recording(row) for row in rows}
    if len(recordings) < len(rows):
        raise _build_error(source, "two recordings have the same id; make the ids unique")
    return SavedScores(name, protocol, recordings)


def parse_scores(content: Any) -> Scores:
    """Invert `Scores.to_dict()`, except for the explanations."""
    source = "the dictionary"
    saved = parse_saved_scores(content, source, source)
    with _convert_errors(source):
        settings = saved.protocol
        protocol = Protocol(
            settings["collar"],
            settings["overlap"] == "skipped",
            settings["convention"],
            settings["region"] == "UEM",
        )
        recordings = [
            RecordingScore(
                **vars(replace(recording.score, protocol=protocol)),
                id=recording_id,
                pairs=tuple(dict(row["mapping"]).items()),
                notes=tuple(row.get("notes", ())),
                reference_fingerprint=row["reference_fingerprint"],
                uem_fingerprint=row["uem_fingerprint"],
            )
            for (recording_id, recording), row in zip(
                saved.recordings.items(), content["recordings"], strict=True
            )
        ]
    return Scores.from_recordings(recordings, protocol)


@contextmanager
def _convert_errors(source: StrPath) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise _build_error(source, f"not a saved score (the key {error} is missing); {_REMEDY}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise _build_error(source, f"not a saved score ({error}); {_REMEDY}") from error


def _build_error(source: StrPath, message: str) -> DercastError:
    return DercastError(f"{source}: {message}", code="invalid_results")


def _parse_recording(row: Mapping[str, Any]) -> SavedRecording:
    total, miss, false_alarm, confusion, speaker_count = (
        _parse_non_negative(row[key]) for key in ("total", "miss", "false_alarm", "confusion", "speakers")
    )
    jaccard_error = int(speaker_count) * _parse_non_negative(row["jer"] or 0)
    score = Score(
        total,
        miss,
        false_alarm,
        confusion,
        int(speaker_count),
        jaccard_error,
        counts=_parse_counts(row.get("counts", {})),
    )
    return SavedRecording(score, row["reference_fingerprint"], row["uem_fingerprint"])


def _parse_counts(content: Mapping[str, Any]) -> dict[str, MetricCounts]:
    return {
        group: counts_type._make(_parse_non_negative(content[group][key]) for key in counts_type._fields)
        for group, counts_type in COUNTS_TYPE_BY_GROUP.items()
        if group in content
    }


def _parse_non_negative(value: Any) -> float:
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"expected a finite number >= 0, got {value!r}")
    return float(value)
