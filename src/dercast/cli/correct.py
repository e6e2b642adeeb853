"""`dercast correct`."""

import argparse
import json
import logging

from dercast.cli import options
from dercast.cli.common_options import add_overwrite_option
from dercast.formats.registry import READABLE_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO|DIR", help="recordings, or directories of them")
    add("--hypothesis", required=True, metavar="FILE|DIR", help="the diarization or transcript to correct")
    add(
        "--output",
        metavar="FILE|DIR",
        help="where to write it, in its own format (default: only list the changes)",
    )
    add(
        "--min-probability",
        type=options.parse_rate,
        metavar="P",
        help="apply only suggestions this probable, from 0.5 (default: those more probable than the label)",
    )
    add("--json", action="store_true", help="print a JSON line with each recording's changes")
    add("--format", choices=READABLE_FORMATS, metavar="NAME", help="the format, if it cannot be detected")
    options.add_time_unit_argument(parser)
    add("--channel", type=int, metavar="N", help="use only this channel, counted from 1 (default: mix them)")
    options.add_track_argument(parser)
    add("--model", metavar="default|FILE", help="the error model (default: default)")
    add_overwrite_option(parser)
    options.add_execution_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from dercast.api.correct import correct
    from dercast.reports.terminal.corrections import format_corrections

    corrections = correct(**options.get_keywords(args, "json"))
    failures = [correction for correction in corrections if correction.status == "error"]
    for failure in failures:
        options.log_failure(failure.id, failure.message or "")
    if args.json:
        for correction in corrections:
            print(json.dumps(correction.to_dict()))
    elif len(failures) < len(corrections):
        print(format_corrections(corrections))
    if args.output is None:
        logging.getLogger("dercast").info("Nothing was written; pass --output to save the corrections.")
    return 1 if failures else 0
