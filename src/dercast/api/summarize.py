"""`summarize`: pooled estimates from saved results."""

from dercast.api.saved_results import (
    ResultSources,
    format_result_paths,
    iterate_results,
    list_result_sources,
)
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.summary import Summary, summarize_estimates
from dercast.reports.csv import format_summary_csv
from dercast.reports.html.document import write_page
from dercast.reports.html.summary import build_summary_page
from dercast.utils.output_files import OutputGuard


def summarize(
    results: ResultSources,
    *,
    by: str | None = None,
    csv: StrPath | None = None,
    report: StrPath | None = None,
    overwrite: bool = False,
) -> Summary:
    """Pool saved estimates for each hypothesis.

    Args:
        results: JSON Lines files that `estimate` wrote, or estimates. A repeated file counts once.
        by: A manifest column to group by.
        csv: A file to write, with a row for each group.
        report: An HTML file to write, with a trend plot.
        overwrite: Replace `csv` and `report` even if dercast did not write them, or they were edited.
    """
    paths = list_result_sources(results)
    guard = OutputGuard(paths, overwrite=overwrite)
    csv_output = None if csv is None else guard.prepare(csv, "summarize csv", is_report=True)
    page_output = None if report is None else guard.prepare(report, "summarize html", is_report=True)
    summary = summarize_estimates(iterate_results(paths), by)
    if not summary.overall:
        message = (
            f"{format_result_paths(paths)}: no results; pass a file that `dercast estimate --output` wrote"
        )
        raise DercastError(message, code="invalid_results")
    if csv_output:
        csv_output.write(format_summary_csv(summary))
    if page_output:
        write_page(page_output, build_summary_page(summary))
    return summary
