"""The files that `estimate` writes from its stream of results: CSV, HTML page and Audacity labels."""

import tempfile
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from dercast.audio import AudioOptions, Track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.results import Estimate
from dercast.formats.spreadsheet import format_csv
from dercast.reports.csv import TURNS_HEADER, EstimateCsvWriter, format_turns_csv
from dercast.reports.formatting import ERROR_LABELS, format_percent
from dercast.reports.html.document import write_page
from dercast.reports.html.estimates import EstimatePageBuilder
from dercast.utils.output_files import OutputFile, OutputGuard, make_file_name


@contextmanager
def open_estimate_writers(
    guard: OutputGuard,
    *,
    csv: StrPath | None = None,
    turns_csv: StrPath | None = None,
    labels: StrPath | None = None,
    report: StrPath | None = None,
    embed_audio: bool = False,
    channel: int | None = None,
    track: Track | None = None,
) -> Generator[Callable[[Estimate], None]]:
    """Validate the output paths, and yield a function to call with each estimate.

    Labels are written at once, and the CSV and the page when the block exits without an exception.
    `channel` and `track` are the selection that was estimated, and the only audio that is embedded.
    """
    if embed_audio and report is None:
        raise DercastError(
            "`embed_audio` requires `report`", code="invalid_parameter", parameter="embed_audio", value=True
        )
    csv_output = None if csv is None else guard.prepare(csv, "estimate csv", is_report=True)
    turns_output = None if turns_csv is None else guard.prepare(turns_csv, "estimate turns", is_report=True)
    page_output = None if report is None else guard.prepare(report, "estimate html", is_report=True)
    consumers: list[Callable[[Estimate], None]] = []
    with ExitStack() as stack:
        if csv_output:
            csv_writer = EstimateCsvWriter(
                stack.enter_context(tempfile.TemporaryFile("w+", encoding="ascii"))
            )
            consumers.append(csv_writer.add)
        if turns_output:
            turns_file = stack.enter_context(turns_output.open_text())
            turns_file.write(format_csv([TURNS_HEADER]))
            consumers.append(lambda estimate: turns_file.writelines([format_turns_csv(estimate)]))
        if page_output:
            page_builder = EstimatePageBuilder()
            consumers.append(page_builder.add)
        if labels is not None:
            consumers.append(partial(_write_labels, guard, Path(labels)))

        def write_estimate(estimate: Estimate) -> None:
            for consumer in consumers:
                consumer(estimate)

        yield write_estimate
        if csv_output:
            with csv_output.open_text() as file:
                csv_writer.write(file)
        if page_output:
            audio_options = AudioOptions(channel=channel, track=track)
            write_page(
                page_output, page_builder.build_page(), embed_audio=embed_audio, audio_options=audio_options
            )


def check_label_files(guard: OutputGuard, directory: StrPath, keys: Iterable[tuple[str, str]]) -> None:
    """Raise if the labels file of any (recording id, hypothesis name) in `keys` must not be replaced."""
    for recording_id, hypothesis in keys:
        _prepare_label_file(guard, Path(directory), recording_id, hypothesis).check_replaceable()


def _prepare_label_file(
    guard: OutputGuard, directory: Path, recording_id: str, hypothesis: str | None
) -> OutputFile:
    stem = ".".join(filter(None, [recording_id, hypothesis]))
    file_name = make_file_name(stem.replace("%", "%25"), ".labels.txt")
    return guard.prepare(directory / file_name, "estimate labels", defer_check=True)


def _write_labels(guard: OutputGuard, directory: Path, estimate: Estimate) -> None:
    """Write an `ok` estimate's regions to `<id>.<hypothesis>.labels.txt`."""
    if estimate.status != "ok":
        return
    if estimate.regions is None:
        message = f"{estimate.id}: `labels` requires regions; pass the audio and use the default model"
        raise DercastError(message, code="invalid_parameter", parameter="labels", value=str(directory))
    # The Audacity turns writer would mark up these many distinct labels as speaker names.
    text = "".join(
        f"{start:.3f}\t{end:.3f}\t{ERROR_LABELS[kind]} {format_percent(risk, 0)}\n"
        for start, end, kind, risk in sorted(estimate.regions)
    )
    _prepare_label_file(guard, directory, estimate.id, estimate.hypothesis).write(text)
