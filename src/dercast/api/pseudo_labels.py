"""The directory that `estimate(trusted=...)` writes."""

import json
import logging
import pickle
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import BadZipFile

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.intervals import as_segments
from dercast.core.turns import Turn, Turns
from dercast.core.types import FloatArray, StrPath
from dercast.estimation.pseudo_labels import RankedSegments, YieldCurve, rank_segments
from dercast.estimation.results import Estimate
from dercast.estimation.training_manifests import AudioFile, build_lhotse_cut, build_nemo_entry
from dercast.execution.checkpoint import OutputDirectory, Provenance
from dercast.execution.estimation_job import EstimationTask
from dercast.execution.estimation_plan import EstimationPlan
from dercast.formats import fit_to_audio, format_turns
from dercast.formats.directory import LHOTSE_MANIFEST_NAME, NEMO_MANIFEST_NAME
from dercast.formats.uem import format_uem
from dercast.reports.formatting import format_percent, pluralize
from dercast.utils.atomic_write import open_atomic_path, translate_write_errors
from dercast.utils.output_files import OutputGuard, check_unique_file_names, make_file_name

log = logging.getLogger("dercast")

DEFAULT_MAX_RISK = 0.2
DEFAULT_MIN_DURATION = 10.0


class Selection(NamedTuple):
    """`estimate_many` documents the fields."""

    max_risk: float | None
    min_duration: float | None
    keep_fraction: float | None


class FrameErrorCache:
    """The frame errors of each recording's best hypothesis, which a results file does not contain."""

    def __init__(self, trusted_directory: StrPath) -> None:
        self._directory = Path(trusted_directory, ".frame-errors")

    def save(self, task: EstimationTask, results: Sequence[Estimate]) -> None:
        if (best := _find_best(results)) and best.frame_errors is not None:
            path = self._directory / make_file_name(best.id, ".npz")
            with (
                translate_write_errors(path),
                open_atomic_path(path) as temporary,
                temporary.open("wb") as file,
            ):
                np.savez(file, fingerprint=task.provenance.fingerprint, errors=best.frame_errors)

    def load(self, task: EstimationTask) -> FloatArray | None:
        """Return None if the file is missing, damaged, or from other inputs."""
        path = self._directory / make_file_name(task.recording.id, ".npz")
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as arrays:
            if arrays["fingerprint"] == task.provenance.fingerprint:
                return np.asarray(arrays["errors"])
        return None

    def is_complete(self, task: EstimationTask, results: Sequence[Estimate]) -> bool:
        """Whether the saved `results` can be exported without estimating them again."""
        return _find_best(results) is None or self.load(task) is not None


class _Recording(NamedTuple):
    id: str
    ranked: RankedSegments
    audio: AudioFile | None
    provenance: Provenance


class PseudoLabelWriter:
    """Writes each recording at once or, with `keep_fraction`, spools it until the threshold is known."""

    def __init__(
        self,
        directory: OutputDirectory,
        selection: Selection,
        plan: EstimationPlan,
        manifests: Sequence[IO[str]],
        spool_file: IO[bytes],
    ) -> None:
        self._directory, self._selection, self._audio_options = directory, selection, plan.job.audio_options
        self._manifests, self._spool_file = manifests, spool_file
        self._cache, self._curve = FrameErrorCache(directory.directory), YieldCurve()
        self._max_risk = DEFAULT_MAX_RISK if selection.max_risk is None else selection.max_risk
        self._min_duration = (
            DEFAULT_MIN_DURATION if selection.min_duration is None else selection.min_duration
        )
        self._spooled_count = self._chunk_count = self._unlisted_count = 0
        self._total_speech = 0.0
        self._sums = np.zeros(4)  # Of the chunks' duration, speech, error and total.

    def add(self, task: EstimationTask, results: Sequence[Estimate]) -> None:
        """Add the hypothesis with the lowest estimated DER."""
        if (best := _find_best(results)) is None:
            return
        frame_errors = self._cache.load(task) if best.frame_errors is None else best.frame_errors
        if frame_errors is None or best.duration is None:
            message = f"{best.id}: its file in .frame-errors was removed; run the command again"
            raise DercastError(message, code="input_changed")
        turns = Turns.from_tuples(Turn(*turn[:3], turn.text) for turn in best.get_turns())
        if isinstance(hypothesis := task.hypotheses[str(best.hypothesis)], Turns):
            turns = replace(turns, noscore_segments=fit_to_audio(hypothesis, best.duration).noscore_segments)
        ranked = rank_segments(turns, frame_errors, best.duration, self._min_duration, task.uem)
        recording = _Recording(best.id, ranked, self._describe_audio(task, best.duration), task.provenance)
        if self._selection.keep_fraction is None:
            self._write_recording(recording)
        else:
            self._curve.add(ranked)
            pickle.dump(recording, self._spool_file)
            self._spooled_count += 1

    def finish(self) -> None:
        """Write the spooled recordings, and log the yield."""
        if (keep_fraction := self._selection.keep_fraction) is not None:
            self._max_risk = self._curve.find_max_risk(keep_fraction)
            self._spool_file.seek(0)
            for _ in range(self._spooled_count):
                self._write_recording(pickle.load(self._spool_file))
        duration, speech, error, total = self._sums.tolist()
        fraction = speech / self._total_speech if self._total_speech else 0.0
        log.info(
            "Pseudo-labels: %.3f hours (%.0f s) in %s, %s of the speech; expected DER %s (max risk %.3g)",
            duration / 3600,
            duration,
            pluralize(self._chunk_count, "chunk"),
            format_percent(fraction),
            format_percent(error / total if total else None),
            self._max_risk,
        )
        if keep_fraction is not None and fraction < keep_fraction - 1e-3:
            log.warning(
                "The remaining speech is in no chunk of %g s; lower --min-duration", self._min_duration
            )
        if self._unlisted_count:
            message = "The manifests omit %s whose audio is not a file with one audio track"
            log.warning(message, pluralize(self._unlisted_count, "recording"))

    def _describe_audio(self, task: EstimationTask, duration: float) -> AudioFile | None:
        """Return None if Lhotse and NeMo could not read the samples that were estimated."""
        from dercast.audio.properties import read_audio_properties  # Imports PyAV.

        path = task.recording.path
        if path is None or (properties := read_audio_properties(path)) is None:
            return None
        return AudioFile(str(path), *properties, duration, self._audio_options.channel)

    def _write_recording(self, recording: _Recording) -> None:
        chunks = recording.ranked.select_chunks(self._max_risk)
        turns = Turns.from_tuples(turn for chunk in chunks for turn in chunk.turns)
        texts = {
            ".rttm": format_turns({recording.id: turns}, "rttm"),
            # An empty region states that nothing is kept; readers reject a UEM with no lines.
            ".uem": format_uem({recording.id: as_segments([chunk[:2] for chunk in chunks] or [(0, 0)])}),
        }
        rttm_path, uem_path = (
            self._directory.write(self._directory.get_path(recording.id, suffix), text, recording.provenance)
            for suffix, text in texts.items()
        )
        self._total_speech += recording.ranked.total_speech
        self._chunk_count += len(chunks)
        self._unlisted_count += bool(chunks) and recording.audio is None
        lhotse_file, nemo_file = self._manifests
        for chunk in chunks:
            self._sums += chunk.end - chunk.start, chunk.speech, chunk.error, chunk.total
            if audio := recording.audio:
                print(json.dumps(build_lhotse_cut(recording.id, chunk, audio)), file=lhotse_file)
                entry = build_nemo_entry(recording.id, chunk, audio, rttm_path, uem_path)
                print(json.dumps(entry), file=nemo_file)


@contextmanager
def open_pseudo_label_writer(
    path: StrPath, selection: Selection, plan: EstimationPlan, guard: OutputGuard
) -> Iterator[PseudoLabelWriter]:
    """Check the model and every file. The manifests are written when the context exits without an error."""
    estimator = plan.job.model_options.load_estimator(plan.execution.load_runtime())
    if estimator.model.file.kind != "frames":
        message = "`trusted` requires a model that locates errors; pass audio and use the default model"
        raise DercastError(message, code="invalid_parameter", parameter="trusted")
    check_unique_file_names(recording.id for recording in plan.recordings.values())
    directory = OutputDirectory(path, "--trusted", guard)
    for recording in plan.recordings.values():
        provenance = plan.build_task(recording).provenance
        is_saved = directory.get_path(recording.id, ".rttm").exists()
        if provenance.is_audio_unreachable and is_saved and not guard.overwrite:
            raise DercastError(
                f"{provenance.audio}: is unreachable, so the manifests in `trusted` would lose its chunks; "
                "restore the audio, omit the recording, or pass `overwrite=True`",
                code="checkpoint_conflict",
            )
        for suffix in (".rttm", ".uem"):
            directory.check(directory.get_path(recording.id, suffix), provenance)
    names = LHOTSE_MANIFEST_NAME, NEMO_MANIFEST_NAME
    outputs = [guard.prepare(Path(path, name), f"--trusted {name}") for name in names]
    with ExitStack() as stack:
        manifests = [stack.enter_context(tempfile.TemporaryFile("w+", encoding="ascii")) for _ in outputs]
        spool_file = stack.enter_context(tempfile.TemporaryFile())
        writer = PseudoLabelWriter(directory, selection, plan, manifests, spool_file)
        yield writer
        writer.finish()
        for output, manifest in zip(outputs, manifests, strict=True):
            manifest.seek(0)
            with output.open_text() as file:
                shutil.copyfileobj(manifest, file)


def _find_best(results: Sequence[Estimate]) -> Estimate | None:
    return next((result for result in results if result.status == "ok" and result.rank in (None, 1)), None)
