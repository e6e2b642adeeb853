"""`score`: the exact DER and JER of a diarization."""

from __future__ import annotations  # So that inspect.signature need not import `ScoreTable`.

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, cast, overload

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.matching import format_id_list, match_ids
from dercast.datasets.scoring_pairs import iterate_scoring_pairs
from dercast.formats import TurnsSource, fit_to_audio
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource
from dercast.scoring.metrics import score_recordings
from dercast.scoring.protocol import Protocol
from dercast.scoring.results import Scores
from dercast.scoring.timeline import ScoringInput

if TYPE_CHECKING:
    from dercast.scoring.table import ScoreTable

    class _Keywords(TypedDict, total=False):
        """The keywords of `score`, for its overloads."""

        uem: UemSource | None
        collar: float
        skip_overlap: bool
        convention: str | None
        metrics: str | Iterable[str] | None
        format: str | None
        reference_format: str | None
        time_unit: TimeUnit | None
        explain: bool
        csv: StrPath | None
        report: StrPath | None
        audio: StrPath | None
        track: int | Literal["all"] | None
        embed_audio: bool
        overwrite: bool


logger = logging.getLogger("dercast")


@overload
def score(  # type: ignore[overload-overlap]  # A list of turns is one hypothesis.
    reference: TurnsSource, hypothesis: TurnsSource, **keywords: Unpack[_Keywords]
) -> Scores: ...
@overload
def score(
    reference: TurnsSource, hypothesis: Sequence[TurnsSource], **keywords: Unpack[_Keywords]
) -> ScoreTable: ...
def score(
    reference: TurnsSource,
    hypothesis: TurnsSource | Sequence[TurnsSource],
    *,
    uem: UemSource | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
    convention: str | None = None,
    metrics: str | Iterable[str] | None = None,
    format: str | None = None,
    reference_format: str | None = None,
    time_unit: TimeUnit | None = None,
    explain: bool = False,
    csv: StrPath | None = None,
    report: StrPath | None = None,
    audio: StrPath | None = None,
    track: int | Literal["all"] | None = None,
    embed_audio: bool = False,
    overwrite: bool = False,
) -> Scores | ScoreTable:
    """Score a hypothesis against a reference, for each recording and overall.

    Args:
        reference: A file or directory, a list of `(start, end, speaker)`, parsed JSON, a DataFrame, a
            pyannote `Annotation`, or a mapping from recording ids to those.
        hypothesis: Like `reference`. A list of such hypotheses gives a `ScoreTable`, with each one's scores.
        uem: The regions to score: a file, a list of `(start, end)`, or a mapping from ids to such lists.
        collar: Seconds excluded on each side of every reference boundary.
        skip_overlap: Exclude the time in which reference speakers overlap.
        convention: "md-eval" or "pyannote", to reproduce that tool's numbers.
        metrics: "all", or any of "purity", "coverage", "detection", "identification", "speaker-count",
            "overlap", "clustering" and "wder". Their values are in each score's `metrics`.
        format: The hypothesis's format, if it is not detected.
        reference_format: The reference's format, if it is not detected.
        time_unit: "s" or "ms", for times whose unit is ambiguous.
        explain: Add each recording's breakdown, as `explanations`.
        csv: The path of a table to write.
        report: The path of an HTML page to write.
        audio: The file or directory that `report` plays. Its duration also decides an ambiguous time unit.
        track: Which audio track of `audio` to use, counted from 1.
        embed_audio: Embed `audio` in `report` instead of linking to it.
        overwrite: Replace a `csv` or `report` that is not this command's unedited output.
    """
    protocol = Protocol(collar, skip_overlap, convention or "default", uem is not None)
    _validate_audio_options(report, audio, track, embed_audio)
    metric_groups, is_wder_named = ([], False) if metrics is None else _resolve_metrics(metrics)
    hypothesis_by_name = _name_hypotheses(hypothesis)
    if report is not None and len(hypothesis_by_name or ()) > 1:
        message = "`report` shows one hypothesis; score each in a run of its own"
        raise DercastError(message, code="invalid_parameter", parameter="report", value=report)
    sources = hypothesis_by_name or {"hypothesis": cast("TurnsSource", hypothesis)}
    pair_lists = iterate_scoring_pairs(
        reference,
        sources,
        uem,
        reference_format=reference_format,
        hypothesis_format=format,
        time_unit=time_unit,
        defer_time_unit=audio is not None,
    )
    scores_by_name, linked_paths = {}, []
    audio_by_id: dict[str, Path] = {}
    for name, pairs in zip(sources, pair_lists, strict=True):
        linked_paths += [pair.reference.linked_paths + pair.hypothesis.linked_paths for pair in pairs]
        inputs = list(map(ScoringInput._make, pairs))
        if audio is not None:
            audio_by_id = _match_audio_files(audio, [recording.id for recording in inputs])
            inputs = [_fit_to_audio_file(item, audio_by_id.get(item.id), track) for item in inputs]
        scores_by_name[name] = scores = _score_inputs(inputs, protocol, metric_groups, explain)
        if is_wder_named or scores.metrics.get("wder") is not None:
            _log_missing_words(name, scores)
    result: Scores | ScoreTable = scores
    if hypothesis_by_name:
        from dercast.scoring.table import ScoreTable

        result = ScoreTable(scores_by_name)
    if csv is not None or report is not None:
        from dercast.utils.output_files import OutputGuard

        guard = OutputGuard([reference, hypothesis, uem, audio_by_id, linked_paths], overwrite=overwrite)
        csv_output, report_output = (
            None if path is None else guard.prepare(path, kind, is_report=True, defer_check=True)
            for path, kind in ((csv, "score csv"), (report, "score html"))
        )
        if csv_output:
            from dercast.reports.csv import format_scores_csv

            csv_output.write(format_scores_csv(result))
        if report_output:
            from dercast.audio import AudioOptions
            from dercast.reports.html.document import write_page
            from dercast.reports.html.scores import build_scores_page

            page = build_scores_page(scores, inputs, audio_by_id)
            write_page(report_output, page, embed_audio=embed_audio, audio_options=AudioOptions(track=track))
    return result


def _resolve_metrics(metrics: str | Iterable[str]) -> tuple[list[str], bool]:
    """Return the selected groups, and whether wder is selected by its own name."""
    from dercast.scoring.counts import resolve_metric_groups, split_metric_names

    names = split_metric_names(metrics)
    return resolve_metric_groups(names), "wder" in names


def _name_hypotheses(hypothesis: object) -> dict[str, TurnsSource] | None:
    """Return a list of hypotheses by name, or None if `hypothesis` is a single one."""
    if not isinstance(hypothesis, list | tuple):
        return None
    from dercast.datasets.hypotheses import build_hypothesis_names, split_sources

    sources = split_sources(hypothesis)
    if sources[0] is hypothesis:
        return None
    paths = [Path(source) if isinstance(source, str | os.PathLike) else None for source in sources]
    return dict(zip(build_hypothesis_names(paths), sources, strict=True))


def _score_inputs(
    inputs: Sequence[ScoringInput], protocol: Protocol, metric_groups: Sequence[str], explain: bool
) -> Scores:
    explanations = []
    if explain:
        from dercast.scoring.explanation import explain_score

        explanations = [explain_score(recording, protocol) for recording in inputs]
    recordings = score_recordings(inputs, protocol, metric_groups, keep_inputs=True)
    return Scores.from_recordings(recordings, protocol, explanations)


def _log_missing_words(hypothesis_name: str, scores: Scores) -> None:
    if ids := [recording.id for recording in scores.recordings if recording.metrics["wder"] is None]:
        message = "%s: no wder for %s, because it requires words in both the reference and the hypothesis"
        logger.warning(message, hypothesis_name, format_id_list(ids))


def _validate_audio_options(
    report: StrPath | None, audio: StrPath | None, track: object, embed_audio: bool
) -> None:
    for parameter, value, required_parameter, required_value in (
        ("embed_audio", embed_audio or None, "audio", audio),
        ("track", track, "audio", audio),
        ("audio", audio, "report", report),
    ):
        if value is not None and required_value is None:
            message = f"`{parameter}` requires `{required_parameter}`"
            raise DercastError(message, code="invalid_parameter", parameter=parameter, value=value)


def _match_audio_files(audio: StrPath, recording_ids: Sequence[str]) -> dict[str, Path]:
    """Return each recording's audio file. A single file and a single recording always match."""
    from dercast.audio.discovery import find_audio_files

    if not Path(audio).exists():
        raise DercastError(f"{audio}: no such file or directory; check `audio`", code="file_not_found")
    path_by_stem: dict[str, Path] = {}
    for path in find_audio_files(audio):
        if (other_path := path_by_stem.setdefault(path.stem, path)).parent != path.parent:
            message = f"{path}: has the same id as {other_path}; pass a directory that contains only one"
            raise DercastError(message, code="duplicate_id")
    stem_by_id = match_ids(recording_ids, path_by_stem, pair_single=True)
    if not stem_by_id:
        raise DercastError(
            f"{audio}: contains {format_id_list(path_by_stem)}, but the recordings are "
            f"{format_id_list(recording_ids)}; name each audio file after its recording",
            code="id_mismatch",
        )
    return {recording_id: path_by_stem[stem] for recording_id, stem in stem_by_id.items()}


def _fit_to_audio_file(
    recording: ScoringInput, path: Path | None, track: int | Literal["all"] | None
) -> ScoringInput:
    """Decide what the readers deferred. The audio is decoded only if they deferred something."""
    from dercast.audio import load_audio

    turns_by_side = {"reference": recording.reference, "hypothesis": recording.hypothesis}
    if all(turns.time_unit_status == "known" and not turns.has_open_end for turns in turns_by_side.values()):
        return recording
    duration = None if path is None else load_audio(path, track=track).duration
    notes = list(recording.notes)
    for side, turns in turns_by_side.items():
        try:
            turns_by_side[side] = fit_to_audio(turns, duration)
        except DercastError as error:
            raise error.with_message(f"{side} of {recording.id!r}: {error}") from error
        for note in turns_by_side[side].notes[len(turns.notes) :]:
            notes.append(f"{side}: {note}")
            logger.warning("%s: %s", format_id_list([recording.id]), notes[-1])
    return recording._replace(
        reference=turns_by_side["reference"], hypothesis=turns_by_side["hypothesis"], notes=tuple(notes)
    )
