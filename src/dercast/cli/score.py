"""`dercast score`."""

import argparse

from dercast.cli.common_options import add_overwrite_option
from dercast.cli.options import add_time_unit_argument, add_track_argument, get_keywords
from dercast.core.errors import DercastError
from dercast.formats.registry import READABLE_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", metavar="REFERENCE", help="the reference turns: a file or a directory")
    add("hypothesis", nargs="+", metavar="HYPOTHESIS", help="each system's turns: a file or a directory")
    add("--uem", metavar="FILE", help="the recordings and regions to score (default: all of the reference's)")
    add(
        "--collar",
        type=float,
        default=0.0,
        metavar="SECONDS",
        help="exclude this much on EACH side of every reference boundary (default: 0)",
    )
    add("--skip-overlap", action="store_true", help="exclude time in which reference speakers overlap")
    add("--convention", choices=("default", "md-eval", "pyannote"), help="reproduce that tool's numbers")
    add(
        "--metrics",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="also compute all, or any of: purity, coverage, detection, identification, speaker-count, "
        "overlap, clustering, wder",
    )
    add(
        "--format",
        choices=READABLE_FORMATS,
        metavar="NAME",
        help=f"the hypothesis's format, if it is not detected: {', '.join(READABLE_FORMATS)}",
    )
    add("--reference-format", choices=READABLE_FORMATS, metavar="NAME", help="the same for the reference")
    add_time_unit_argument(parser)
    add("--explain", action="store_true", help="show the mapping, every interval and the division")
    add("--json", action="store_true", help="print the result as one JSON object, which `compare` reads")
    add("--csv", metavar="FILE", help="write a row for each recording, and the overall row")
    add("--report", metavar="OUT.html", help="write a page that shows where the errors are")
    add("--audio", metavar="FILE|DIR", help="the recordings, for the page to play")
    add_track_argument(parser)
    add("--embed-audio", action="store_true", help="put the audio inside the page, instead of linking to it")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from dercast.api.score import score

    hypothesis = args.hypothesis if len(args.hypothesis) > 1 else args.hypothesis[0]
    try:
        scores = score(hypothesis=hypothesis, **get_keywords(args, "json", "hypothesis"))
    except DercastError as error:
        if args.json:
            _print_json({"status": "error", "code": error.code, "message": error.cli_message})
        raise
    if args.json:
        _print_json(scores.to_dict())
    else:
        from dercast.reports.terminal.scores import format_score_table, format_scores

        print(format_score_table(scores) if len(args.hypothesis) > 1 else format_scores(scores))
    return 0


def _print_json(content: object) -> None:
    import json  # The table starts faster without it.

    print(json.dumps(content))
