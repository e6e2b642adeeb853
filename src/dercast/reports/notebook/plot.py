"""A result on Matplotlib axes. Users' text is drawn with `parse_math=False`, so it is never a formula."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.estimation.results import Estimate
from dercast.reports.formatting import ERROR_LABELS, format_percent
from dercast.reports.notebook.tables import get_summary, get_type_name
from dercast.reports.notebook.timeline import ERROR_COLORS, Timeline, build_timeline, format_label
from dercast.scoring.results import Score, Scores
from dercast.scoring.table import ScoreTable

_MAX_BARS = 30
_WIDTH_INCHES = 10
_ROW_INCHES = 0.3


def plot_result(result: Displayable, axes: Axes | None) -> Axes:
    summary = get_summary(result)
    title = format_label(summary.get("id", get_type_name(result)))
    if isinstance(result, Estimate | Score) and result.der is not None:
        title += f": {'estimated ' if isinstance(result, Estimate) else ''}DER {format_percent(result.der)}"
    if timeline := build_timeline(result):
        axes = _draw_timeline(timeline, axes)
    elif isinstance(result, Scores):
        worst = sorted(result.recordings, key=lambda score: -(score.der or 0))[:_MAX_BARS]
        title += f" (the {_MAX_BARS} highest of {len(result):,})" if len(result) > _MAX_BARS else ""
        axes = _draw_components({score.id: score for score in worst}, axes)
    elif isinstance(result, ScoreTable | Score):
        axes = _draw_components(result if isinstance(result, ScoreTable) else {"": result}, axes)
    else:
        raise DercastError(f"{result!r} has no turns to plot", code="invalid_parameter")
    axes.set_title(title, parse_math=False)
    return axes


def _prepare_axes(labels: list[str], axes: Axes | None) -> Axes:
    """Label a row for each of `labels`, from the top."""
    if axes is None:
        from matplotlib import pyplot

        size = _WIDTH_INCHES, 1.2 + _ROW_INCHES * len(labels)
        axes = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    return axes


def _draw_timeline(timeline: Timeline, axes: Axes | None) -> Axes:
    axes = _prepare_axes([lane.label for lane in timeline.lanes], axes)
    for index, lane in enumerate(timeline.lanes):
        bars = [(start, end - start) for start, end in lane.segments.tolist()]
        axes.broken_barh(bars, (index - 0.35, 0.7), facecolor=lane.color)
    axes.set(xlim=(0, timeline.duration), xlabel="Time, s")
    return axes


def _draw_components(scores: Mapping[str, Score], axes: Axes | None) -> Axes:
    axes = _prepare_axes(list(map(format_label, scores)), axes)
    left = np.zeros(len(scores))
    for kind, label in ERROR_LABELS.items():
        widths = [100 * getattr(score, kind) / score.total if score.total else 0 for score in scores.values()]
        axes.barh(range(len(scores)), widths, left=left, color=ERROR_COLORS[kind], label=label)
        left = left + widths
    axes.set_xlabel("DER, %")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return axes
