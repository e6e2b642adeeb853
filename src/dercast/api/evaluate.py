"""`evaluate`: the accuracy of a model's estimates against the true DER."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from dercast.api.saved_results import ResultSources, format_result_paths, iterate_results, list_result_sources
from dercast.audio import Track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.hypotheses import HypothesisSources
from dercast.datasets.labeled import find_items, iterate_input_paths, list_hypothesis_names
from dercast.datasets.recordings import AudioSources
from dercast.evaluation.evaluate import Evaluation, estimate_and_score, score_saved_estimates
from dercast.evaluation.loading import build_pipelines
from dercast.execution.estimation_job import ModelOptions
from dercast.execution.executor import ExecutionOptions
from dercast.formats import TurnsSource
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource
from dercast.utils.output_files import OutputGuard

_IMAGE_FORMATS = ("png", "svg", "pdf")


def evaluate(
    audio: AudioSources | None = None,
    *,
    reference: TurnsSource,
    hypothesis: HypothesisSources | None = None,
    system: str | Sequence[str] = (),
    embedder: StrPath = "ge2e",
    embeddings: StrPath | Sequence[StrPath] = (),
    uem: UemSource | None = None,
    group: str | None = None,
    model: StrPath | None = None,
    estimates: ResultSources = (),
    collar: float | None = None,
    skip_overlap: bool = False,
    full_dnsmos: bool = False,
    plot: StrPath | None = None,
    costs: Sequence[float] | None = None,
    track: Track | None = None,
    time_unit: TimeUnit | None = None,
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Compare estimates with true error rates, scored under the protocol that the model predicts.

    The estimates are those of `model` on `audio`, or those saved in `estimates`, or with neither those of
    the turns-only model.

    Args:
        group: A regular expression. Ids in which it matches the same text are resampled together.
        plot: An image of estimated against true DER and, with two hypotheses, of DER against cost.
        costs: The cost of each of the two systems on all the audio, in any unit.
    """
    estimate_paths = list_result_sources(estimates or ())
    if estimate_paths and (audio is not None or model or full_dnsmos or collar is not None or skip_overlap):
        message = "`estimates` are already computed; omit the audio, `model` and the options of the model"
        raise DercastError(message, code="invalid_parameter", parameter="estimates", value=estimates)
    if audio is None and (system or embeddings or track is not None):
        raise DercastError("`system`, `embeddings` and `track` require audio", code="invalid_parameter")
    image_format = Path(plot or "").suffix[1:].lower()
    if plot is not None and image_format not in _IMAGE_FORMATS:
        message = f"`plot` must end in .{', .'.join(_IMAGE_FORMATS)}, got {plot}"
        raise DercastError(message, code="invalid_parameter", parameter="plot", value=plot)
    items = find_items(
        audio,
        reference,
        hypothesis,
        pipelines=build_pipelines(system, embedder),
        uem=uem,
        embeddings=embeddings,
        group=group,
        track=track,
        time_unit=time_unit,
    )
    names = list_hypothesis_names(items)
    if costs is not None and not (
        plot and len(costs) == len(names) == 2 and all(0 < cost < math.inf for cost in costs)
    ):
        message = f"`costs` takes two positive numbers, for the `plot` of exactly two hypotheses, got {costs}"
        raise DercastError(message, code="invalid_parameter", parameter="costs", value=costs)
    input_paths = [reference, hypothesis, uem, embedder, model, estimate_paths, *iterate_input_paths(items)]
    guard = OutputGuard(input_paths, overwrite=overwrite)
    plot_file = None if plot is None else guard.prepare(plot, "evaluate plot", is_report=True)

    if estimate_paths:
        results = (result for _, result in iterate_results(estimate_paths))
        records = score_saved_estimates(items, results, format_result_paths(estimate_paths))
    else:
        model_options = ModelOptions(
            model or "default",
            full_dnsmos=full_dnsmos,
            features=False,
            collar=collar,
            skip_overlap=skip_overlap,
        )
        records = estimate_and_score(
            items, model_options, ExecutionOptions(networks, device, jobs, scheduler)
        )
    evaluation = Evaluation.from_records(records, names)
    for note in evaluation.notes:
        logging.getLogger("dercast").warning("%s", note)
    if plot_file:
        from dercast.reports.plots import render_evaluation_plot

        plot_file.write(render_evaluation_plot(evaluation, costs, image_format))
    return evaluation
