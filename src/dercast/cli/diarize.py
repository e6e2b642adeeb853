"""`dercast diarize`."""

import argparse
import logging

from dercast.cli import options
from dercast.cli.common_options import add_overwrite_option
from dercast.formats.registry import WRITABLE_FORMATS

log = logging.getLogger("dercast")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    add = parser.add_argument
    add("--output", required=True, metavar="DIR", help="where <id>.rttm is written; the same command resumes")
    add("--format", choices=WRITABLE_FORMATS, help="the format to write (default: rttm)")
    add_overwrite_option(parser)
    options.add_pipeline_arguments(parser, ["auto"])
    group = parser.add_argument_group(
        "--system auto",
        "Estimates light or --hypothesis, and runs a fallback diarizer where that should pay. "
        "--embedder, --step and --threshold configure the built-in fallback diarizer.",
    )
    add = group.add_argument
    add("--hypothesis", metavar="FILE|DIR", help="start from this diarization, instead of light")
    add(
        "--robust-command",
        metavar="COMMAND",
        help="the fallback, run without a shell: it reads {audio}, and prints turns or writes {output}",
    )
    add("--robust-timeout", type=float, metavar="SECONDS", help="kill that command after this long")
    options.add_routing_arguments(group)
    add("--model", metavar="default|paper|FILE", help="the error model (default: default)")
    options.add_time_unit_argument(parser)
    options.add_execution_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from dercast.api.diarize import diarize_many
    from dercast.reports.formatting import escape_control_characters, pluralize

    exit_status = decision_count = escalated_count = 0
    for result in diarize_many(**options.get_keywords(args)):
        if result.error:
            options.log_failure(result.id, result.error.cli_message)
            exit_status = 1
            continue
        assert result.diarization
        turns = result.diarization.turns
        counts = f"{pluralize(len(set(turns.speakers)), 'speaker')}, {pluralize(len(turns), 'turn')}"
        details = [str(result.diarization.system or ""), "from an earlier run" if result.resumed else ""]
        source = f" ({', '.join(filter(None, details))})" if any(details) else ""
        print(escape_control_characters(f"{result.path}: {counts}{source}"), flush=True)
        for note in result.diarization.notes:
            log.warning("%s", escape_control_characters(f"{result.id}: {note}"))
        if decision := result.decision:
            print(f"  {'escalated' if decision.escalated else 'kept'}: {decision.reason}", flush=True)
            decision_count += 1
            escalated_count += decision.escalated
    if decision_count > 1:
        log.info("Escalated %d of %d recordings", escalated_count, decision_count)
    return exit_status
