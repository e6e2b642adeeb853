"""`dercast estimate`."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dercast.cli import options
from dercast.cli.common_options import add_overwrite_option
from dercast.cli.dataset_options import add_protocol_arguments
from dercast.core.errors import DercastError
from dercast.formats.registry import READABLE_FORMATS

if TYPE_CHECKING:
    from dercast.estimation.results import Estimate

log = logging.getLogger("dercast")

LIMIT_EXCEEDED_STATUS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    add = parser.add_argument
    add(
        "--hypothesis",
        action="append",
        metavar="FILE|DIR",
        help="the diarization to estimate; repeat it to rank several",
    )
    add(
        "--format",
        choices=READABLE_FORMATS,
        metavar="NAME",
        help=f"the hypothesis's format, if it cannot be detected: {', '.join(READABLE_FORMATS)}",
    )
    options.add_time_unit_argument(parser)
    add("--uem", metavar="FILE", help="the regions to estimate (default: all of each recording)")
    add(
        "--embeddings",
        metavar="FILE|DIR",
        help="the diarizer's speaker embeddings: an .npz, or DIR/<id>.npz",
    )
    add("--model", metavar="default|paper|FILE", help="the error model (default: default)")
    add_protocol_arguments(parser)
    add("--full-dnsmos", action="store_true", help="rate every segment with DNSMOS, as the paper does (slow)")
    add(
        "--no-features",
        dest="features",
        action="store_false",
        help="save time by omitting the paper's features, which the default model does not use",
    )
    add(
        "--expect",
        action="append",
        metavar="CAUSE",
        help="a condition that is normal here, such as narrowband",
    )

    add = parser.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print a JSON line for each recording and hypothesis")
    add("--output", metavar="RESULTS.jsonl", help="save those lines as they finish; the same command resumes")
    add("--csv", metavar="OUT.csv", help="write a row for each recording and hypothesis")
    add(
        "--turns-csv",
        metavar="OUT.csv",
        help="write a row for each turn, with its risk and suggested speaker",
    )
    add("--report", metavar="OUT.html", help="write a page that shows and plays the risky parts")
    add("--embed-audio", action="store_true", help="put the audio inside the page, instead of linking to it")
    add("--labels", metavar="DIR", help="write the risky regions as Audacity labels")
    add(
        "--trusted",
        metavar="DIR",
        help="write the reliable chunks as <id>.rttm and <id>.uem, with Lhotse and NeMo manifests",
    )
    add(
        "--max-risk",
        type=options.parse_rate,
        metavar="RISK",
        help="the maximum expected DER of a chunk in --trusted (default: 0.2)",
    )
    add(
        "--keep-fraction",
        type=options.parse_rate,
        metavar="FRACTION",
        help="instead of --max-risk, the fraction of the whole run's speech to keep",
    )
    add("--min-duration", type=float, metavar="SECONDS", help="the minimum length of a chunk (default: 10)")
    add(
        "--fail-above",
        type=options.parse_rate,
        metavar="DER",
        help=f"exit with status {LIMIT_EXCEEDED_STATUS} if an estimate is higher, "
        "or a recording with speech has no hypothesis",
    )
    add_overwrite_option(parser)
    options.add_routing_arguments(
        parser.add_argument_group("routing", "Each adds a decision: whether to run a costlier diarizer.")
    )
    options.add_pipeline_arguments(parser)
    options.add_execution_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from dercast.api.estimate import estimate_many
    from dercast.estimation.result_file import format_result_line
    from dercast.reports.terminal.estimates import format_estimates

    args.features &= any([args.json, args.output, args.report])  # Nothing else shows them.
    has_limit = args.fail_above is not None
    try:
        results = estimate_many(**options.get_keywords(args, "json", "fail_above"), check_missing=has_limit)
    except DercastError as error:
        if args.json:
            print(json.dumps(_describe_failed_run(args, error)))
        raise
    counts: Counter[str] = Counter()
    estimates = _count_and_log(results, args, counts)
    if args.json:
        for estimate in estimates:
            print(format_result_line(estimate), flush=True)
    else:
        table = format_estimates(estimates)
        if counts["error"] < counts["total"]:
            print(table)
    missing_count = counts["no-hypothesis"] if has_limit else 0
    if counts["above"]:
        log.info(
            "%d of %d estimates are above %.4g%%", counts["above"], counts["total"], 100 * args.fail_above
        )
    if missing_count:
        log.info("%d of %d hypotheses are missing, which fails --fail-above", missing_count, counts["total"])
    if counts["error"]:
        return 1
    return LIMIT_EXCEEDED_STATUS if counts["above"] or missing_count else 0


def _describe_failed_run(args: argparse.Namespace, error: DercastError) -> dict[str, object]:
    """Return an `error` result for a run that cannot start. A name is null unless there is only one."""
    from dercast.datasets.hypotheses import build_source_names
    from dercast.datasets.recordings import is_single_recording
    from dercast.estimation.results import Estimate

    is_single = len(args.audio) == 1 and is_single_recording(args.audio[0])
    hypotheses = args.hypothesis or []
    name = build_source_names([Path(hypotheses[0])])[0] if len(hypotheses) == 1 else None
    recording_id = Path(args.audio[0]).stem if is_single else None
    return Estimate.from_error("", name, error).to_dict() | {"id": recording_id, "inputs": None}


def _count_and_log(
    estimates: Iterable[Estimate], args: argparse.Namespace, counts: Counter[str]
) -> Iterator[Estimate]:
    """Count the estimates by status, in "total" and "above" the limit. Log each recording's error once."""
    from dercast.execution.estimation_plan import MANIFEST_HYPOTHESIS_NAME

    last_failure = None
    for estimate in estimates:
        counts.update(["total", estimate.status])
        counts["above"] += args.fail_above is not None and (estimate.der or 0.0) > args.fail_above
        if estimate.status == "error" and (failure := (estimate.id, estimate.message or "")) != last_failure:
            options.log_failure(*failure)
            last_failure = failure
        is_default = not (args.hypothesis or args.system or estimate.hypothesis == MANIFEST_HYPOTHESIS_NAME)
        if is_default and estimate.status == "ok" and counts["ok"] == 1:
            log.info(
                "No hypothesis was passed, so dercast's own diarization is estimated (%s).",
                estimate.hypothesis,
            )
        yield estimate
