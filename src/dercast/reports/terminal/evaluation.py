"""An evaluation, a training run and the paper's experiment as terminal text."""

from collections.abc import Callable, Mapping

from dercast.evaluation.cost_curve import CostCurves
from dercast.evaluation.evaluate import Evaluation
from dercast.evaluation.metrics import Accuracy, MetricEstimate
from dercast.reports.formatting import format_percent, format_protocol, format_table, pluralize, wrap_text
from dercast.training.experiment import Experiment, TargetResult

_AUDIO_FRACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
_UNITS_NOTE = "Errors are in points of DER, capped at 100%. Brackets are 95% confidence intervals."


def format_correlation(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def format_accuracies(accuracies: Mapping[str, Accuracy]) -> str:
    return "\n\n".join([*(_format_accuracy(*item) for item in accuracies.items()), wrap_text(_UNITS_NOTE)])


def format_evaluation(evaluation: Evaluation) -> str:
    overall = {"All hypotheses": evaluation.overall} if len(evaluation.hypotheses) > 1 else {}
    sections = [
        wrap_text(f"Model {evaluation.model}; {format_protocol(evaluation.protocol)}"),
        format_accuracies({**evaluation.hypotheses, **overall}),
    ]
    if evaluation.escalation:
        sections.append(_format_cost_curves(evaluation.escalation))
    return "\n\n".join(sections)


def format_experiment(experiment: Experiment) -> str:
    deviations = "\n".join(wrap_text(deviation, "- ") for deviation in experiment.departures)
    sections = [*map(_format_target_result, experiment.outcomes), wrap_text(_UNITS_NOTE)]
    return "\n\n".join([*sections, f"Deviations from the paper:\n{deviations}"])


def _format_points(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def _format_metric(
    metric: MetricEstimate, format_value: Callable[[float | None], str] = _format_points
) -> str:
    bounds = f" [{', '.join(map(format_value, metric.interval))}]" if metric.interval else ""
    return format_value(metric.value) + bounds


def _format_accuracy(name: str, accuracy: Accuracy) -> str:
    rows = [
        ["Pearson r", _format_metric(accuracy.pearson, format_correlation), "-"],
        ["Spearman", _format_metric(accuracy.spearman, format_correlation), "-"],
        ["MAE", _format_metric(accuracy.mae), _format_metric(accuracy.baseline_mae)],
        ["RMSE", _format_metric(accuracy.rmse), _format_metric(accuracy.baseline_rmse)],
        ["Bias", _format_metric(accuracy.bias), "0.0"],
    ]
    if accuracy.coverage:
        rows.append(["Prediction interval coverage", _format_metric(accuracy.coverage, format_percent), "-"])
    heading = (
        f"{name}: {pluralize(accuracy.outputs, 'hypothesis', 'hypotheses')} in "
        f"{pluralize(accuracy.groups, 'independent group')}"
    )
    return wrap_text(heading) + "\n" + format_table(["", "Estimate", "Predicting the mean"], rows)


def _format_cost_curves(cost_curves: CostCurves) -> str:
    rows = [
        [rule, *(format_percent(curve.interpolate_der(fraction)) for fraction in _AUDIO_FRACTIONS)]
        for rule, curve in cost_curves.curves.items()
    ]
    heading = (
        f"True pooled DER when a fraction of the audio goes from {cost_curves.first} to {cost_curves.second}:"
    )
    header = ["Selected by", *(format_percent(fraction, 0) for fraction in _AUDIO_FRACTIONS)]
    return wrap_text(heading) + "\n" + format_table(header, rows)


def _format_target_result(result: TargetResult) -> str:
    heading = (
        f"{result.target} on {result.test}: {pluralize(len(result.ids), 'recording')}, "
        f"corpus DER {format_percent(result.corpus_der)}; trained on {result.trained_on:,}"
    )
    correlations = format_table(
        ["Pearson r with", "Miss", "False alarm", "Confusion", "DER"],
        [[name, *map(format_correlation, values.values())] for name, values in result.correlations.items()],
    )
    rows = [
        [
            name,
            _format_metric(accuracy.pearson, format_correlation),
            *(_format_points(metric.value) for metric in (accuracy.rmse, accuracy.mae, accuracy.bias)),
        ]
        for name, accuracy in result.regressors.items()
    ]
    accuracy = next(iter(result.regressors.values()))  # Every regressor has the same baseline.
    baseline_errors = map(_format_points, (accuracy.baseline_rmse.value, accuracy.baseline_mae.value))
    rows.append(["predicting the mean", "-", *baseline_errors, "0.0"])
    regressors = format_table(["Regressor", "Pearson r", "RMSE", "MAE", "Bias"], rows)
    return "\n\n".join([wrap_text(heading), correlations, regressors])
