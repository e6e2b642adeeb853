"""Map an estimation job over a plan's recordings, with the checkpoint and the exports."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing

from dercast.api.exports import ExportFunction, OutputOptions, open_exports
from dercast.api.pseudo_labels import FrameErrorCache
from dercast.core.errors import DercastError
from dercast.estimation.result_file import SavedEstimate
from dercast.execution.checkpoint import ResultCheckpoint
from dercast.execution.decisions import add_decisions, add_ranked_decisions
from dercast.execution.estimation_job import EstimationTask, build_error_results
from dercast.execution.estimation_plan import EstimationPlan
from dercast.execution.executor import run_tasks_in_order
from dercast.utils.progress import track_progress

log = logging.getLogger("dercast")

type _Outcome = list[SavedEstimate] | DercastError
type _TaskResults = Iterator[tuple[EstimationTask, list[SavedEstimate]]]


def run_batch(plan: EstimationPlan, options: OutputOptions) -> Iterator[SavedEstimate]:
    """Check the output files now, and return an iterator that does the work as it is consumed."""
    guard = options.build_guard(plan)
    with ExitStack() as stack:
        checkpoint = None
        if options.output is not None:
            checkpoint = stack.enter_context(ResultCheckpoint(options.output, guard))
            if saved_count := _check_saved_results(plan, checkpoint):
                message = "Resuming: %s already contains %d of the %d recordings"
                log.info(message, options.output, saved_count, len(plan.recordings))
        export_results = stack.enter_context(open_exports(options, plan, guard))
        frame_cache = None if options.trusted is None else FrameErrorCache(options.trusted)
        return _iterate_results(plan, checkpoint, frame_cache, export_results, stack.pop_all())


def _check_saved_results(plan: EstimationPlan, checkpoint: ResultCheckpoint) -> int:
    """Raise if the run would replace a result that it must not, and return the up-to-date recording count."""
    saved_count = 0
    for recording in plan.recordings.values():
        key = recording.id, plan.hypothesis_names, plan.build_task(recording).provenance
        checkpoint.check(*key)
        saved_count += checkpoint.load(*key) is not None
    return saved_count


def _iterate_results(
    plan: EstimationPlan,
    checkpoint: ResultCheckpoint | None,
    frame_cache: FrameErrorCache | None,
    export_results: ExportFunction,
    stack: ExitStack,
) -> Iterator[SavedEstimate]:
    policy = plan.job.routing_policy

    def load_saved(task: EstimationTask) -> list[SavedEstimate] | None:
        saved = checkpoint and checkpoint.load(task.recording.id, plan.hypothesis_names, task.provenance)
        return saved if saved and (not frame_cache or frame_cache.is_complete(task, saved)) else None

    def save_results(task: EstimationTask, outcome: _Outcome) -> None:
        # Results that are saved, or spooled to be ranked, lose their frame errors.
        if frame_cache and (checkpoint or policy.needs_ranking):
            frame_cache.save(task, _convert_to_results(task, outcome))
        if checkpoint:
            checkpoint.save(add_decisions(policy, _convert_to_results(task, outcome)))

    def iterate_ranked(pairs: _TaskResults) -> _TaskResults:
        ranked = add_ranked_decisions(policy, (results for _, results in pairs))
        yield from zip(map(plan.build_task, plan.recordings.values()), ranked, strict=True)

    outcomes = run_tasks_in_order(
        plan.job,
        map(plan.build_task, plan.recordings.values()),
        plan.execution,
        run_inline=not plan.inputs.has_audio,
        load_saved=load_saved,
        on_finish=save_results,
    )
    with stack, closing(outcomes):
        pairs: _TaskResults = (
            (task, add_decisions(policy, _convert_to_results(task, outcome)))
            for task, outcome in track_progress(outcomes, "Recordings", len(plan.recordings))
        )
        for task, results in iterate_ranked(pairs) if policy.needs_ranking else pairs:
            if checkpoint:
                checkpoint.update_decisions(results)
            export_results(task, results)
            yield from results


def _convert_to_results(task: EstimationTask, outcome: _Outcome) -> list[SavedEstimate]:
    return build_error_results(task, outcome) if isinstance(outcome, DercastError) else outcome
