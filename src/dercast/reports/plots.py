"""Plots of estimated against true DER. They avoid pyplot, so no window opens and no global state changes."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dercast.core.types import FloatArray
from dercast.evaluation.cost_curve import ORACLE, RANDOM, CostCurves
from dercast.evaluation.evaluate import Evaluation
from dercast.evaluation.metrics import Accuracy
from dercast.reports.formatting import escape_control_characters, truncate_middle
from dercast.reports.terminal.evaluation import format_correlation
from dercast.training.experiment import SVR, Experiment

_PANEL_INCHES = 4.6
_RULE_STYLES = {RANDOM: ("gray", ":"), ORACLE: ("black", "--"), "estimated confusion": ("C1", "-.")}


def render_evaluation_plot(
    evaluation: Evaluation, costs: Sequence[float] | None = None, image_format: str = "png"
) -> bytes:
    """Plot estimated against true DER and, with two hypotheses, DER against cost.

    `costs` are the two systems' costs for all the audio; without them the axis is the percentage escalated.
    """
    figure, panels = _create_panels(2 if evaluation.escalation else 1)
    series = {
        _format_legend_label(name, accuracy): np.array(
            [
                (record.score.der, record.estimate.der)
                for record in evaluation.outputs
                if record.hypothesis == name
            ]
        ).T
        for name, accuracy in evaluation.hypotheses.items()
    }
    _draw_scatter(panels[0], series, str(evaluation.model))
    if evaluation.escalation:
        _draw_cost_curves(panels[1], evaluation.escalation, costs)
    return _encode_image(figure, image_format)


def render_experiment_plot(experiment: Experiment, image_format: str = "png") -> bytes:
    """Plot a panel for each target, with its SVR's estimates on every test set."""
    targets = list(dict.fromkeys(result.target for result in experiment.outcomes))
    figure, panels = _create_panels(len(targets))
    for panel, target in zip(panels, targets, strict=True):
        series = {
            _format_legend_label(result.test, result.regressors[SVR]): np.array(
                [result.true, result.estimated]
            )
            for result in experiment.outcomes
            if result.target == target
        }
        _draw_scatter(panel, series, target)
    return _encode_image(figure, image_format)


def _create_panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((_PANEL_INCHES * count, _PANEL_INCHES), layout="constrained")
    return figure, [figure.add_subplot(1, count, index + 1) for index in range(count)]


def _draw_scatter(panel: Axes, series: Mapping[str, FloatArray], title: str) -> None:
    """Each of `series` has shape (2, point_count): true DER, then estimated DER."""
    panel.plot([0, 100], [0, 100], color="gray", linewidth=1)
    handles = [
        panel.plot(*100 * np.minimum(points, 1), marker, markersize=4, alpha=0.6, clip_on=False)[0]
        for points, marker in zip(series.values(), cycle("o^sDvP"))
    ]
    panel.set(
        xlim=(0, 100),
        ylim=(0, 100),
        xlabel="True DER, %",
        ylabel="Estimated DER, %",
        title=_escape_label(title),
    )
    panel.legend(handles, list(series), loc="upper left", fontsize="small")


def _draw_cost_curves(panel: Axes, cost_curves: CostCurves, costs: Sequence[float] | None) -> None:
    # The first system always runs, because its hypothesis is the one that is estimated.
    first_cost, second_cost = costs or (0, 100)
    for rule, curve in cost_curves.curves.items():
        color, line_style = _RULE_STYLES.get(rule, ("C0", "-"))
        total_costs = first_cost + second_cost * curve.audio_fraction
        panel.plot(total_costs, 100 * curve.der, color=color, linestyle=line_style, label=rule)
    cost_label = "Cost" if costs else "Cost: audio sent to the second system, %"
    title = f"{_escape_label(cost_curves.first, 20)}, then {_escape_label(cost_curves.second, 20)}"
    panel.set(xlabel=cost_label, ylabel="True pooled DER, %", title=title)
    panel.legend(title="Selected by", fontsize="small")


def _format_legend_label(name: str, accuracy: Accuracy) -> str:
    return f"{_escape_label(name)}, r {format_correlation(accuracy.pearson.value)}"


def _escape_label(name: str, max_length: int = 40) -> str:
    """Matplotlib parses text between dollar signs as a formula."""
    return truncate_middle(escape_control_characters(name), max_length).replace("$", r"\$")


def _encode_image(figure: Figure, image_format: str) -> bytes:
    figure.savefig(image := io.BytesIO(), format=image_format, dpi=110)
    return image.getvalue()
