"""The files that `estimate` writes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import product

from dercast.api.pseudo_labels import Selection, open_pseudo_label_writer
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.results import Estimate
from dercast.execution.estimation_job import EstimationTask
from dercast.execution.estimation_plan import EstimationPlan
from dercast.utils.output_files import OutputGuard

type ExportFunction = Callable[[EstimationTask, Sequence[Estimate]], None]


@dataclass(frozen=True)
class OutputOptions:
    """Where results are written. `estimate_many` documents the fields."""

    output: StrPath | None = None
    report: StrPath | None = None
    embed_audio: bool = False
    csv: StrPath | None = None
    labels: StrPath | None = None
    trusted: StrPath | None = None
    max_risk: float | None = None
    overwrite: bool = False
    turns_csv: StrPath | None = field(default=None, kw_only=True)
    min_duration: float | None = field(default=None, kw_only=True)
    keep_fraction: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for parameter, value, is_valid, requirement in (
            ("max_risk", self.max_risk, 0 <= (self.max_risk or 0) <= 1, "must be in [0, 1]"),
            ("keep_fraction", self.keep_fraction, 0 < (self.keep_fraction or 0) <= 1, "must be in (0, 1]"),
            (
                "keep_fraction",
                self.keep_fraction,
                self.max_risk is None,
                "replaces `max_risk`; pass only one",
            ),
            ("keep_fraction", self.keep_fraction, self.trusted is not None, "requires `trusted`"),
            (
                "min_duration",
                self.min_duration,
                0 <= (self.min_duration or 0) < math.inf,
                "must be 0 or more seconds",
            ),
            ("min_duration", self.min_duration, self.trusted is not None, "requires `trusted`"),
        ):
            if value is not None and not is_valid:
                suffix = f", got {value}" if requirement.startswith("must") else ""
                message = f"`{parameter}` {requirement}{suffix}"
                raise DercastError(message, code="invalid_parameter", parameter=parameter, value=value)

    def build_guard(self, plan: EstimationPlan) -> OutputGuard:
        """Return the guard for the run's files. The inputs are listed only if a file is written."""
        paths = self.output, self.report, self.csv, self.turns_csv, self.labels, self.trusted
        has_output = any(path is not None for path in paths)
        return OutputGuard(plan.iterate_input_paths() if has_output else (), overwrite=self.overwrite)


@contextmanager
def open_exports(
    options: OutputOptions, plan: EstimationPlan, guard: OutputGuard
) -> Iterator[ExportFunction]:
    """Check every file but `options.output`, and yield the function that exports one recording's results.

    `options.csv` and `options.report` are written when the context exits without an exception.
    """
    with ExitStack() as stack:
        write_estimate = pseudo_labels = None
        if options.embed_audio or any(
            path is not None for path in (options.csv, options.turns_csv, options.labels, options.report)
        ):
            from dercast.reports.writers import check_label_files, open_estimate_writers

            if options.labels is not None:
                recording_ids = (recording.id for recording in plan.recordings.values())
                check_label_files(guard, options.labels, product(recording_ids, plan.hypothesis_names))
            writers = open_estimate_writers(
                guard,
                csv=options.csv,
                turns_csv=options.turns_csv,
                labels=options.labels,
                report=options.report,
                embed_audio=options.embed_audio,
                channel=plan.job.audio_options.channel,
                track=plan.job.audio_options.track,
            )
            write_estimate = stack.enter_context(writers)
        if options.trusted is not None:
            selection = Selection(options.max_risk, options.min_duration, options.keep_fraction)
            pseudo_labels = stack.enter_context(
                open_pseudo_label_writer(options.trusted, selection, plan, guard)
            )

        def export_results(task: EstimationTask, results: Sequence[Estimate]) -> None:
            if write_estimate:
                for result in results:
                    write_estimate(result)
            if pseudo_labels:
                pseudo_labels.add(task, results)

        yield export_results
