"""`dercast audit`."""

import argparse

from dercast.cli import options
from dercast.cli.common_options import add_overwrite_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", metavar="RESULTS.jsonl", help="files saved by estimate --output")
    add("--sample", metavar="SAMPLE.csv", help="the file that sample wrote for these results")
    add("--reference", action="append", required=True, metavar="FILE|DIR", help="the sample's references")
    add("--random", action="store_true", help="instead of --sample: the references were chosen at random")
    add("--by", metavar="COLUMN", help="a column of the manifest to group by")
    add(
        "--collar",
        type=float,
        metavar="SECONDS",
        help="exclude this much on EACH side of every reference boundary (default: as estimated)",
    )
    add(
        "--skip-overlap",
        action=argparse.BooleanOptionalAction,
        help="exclude time in which reference speakers overlap (default: as estimated)",
    )
    add("--uem", metavar="FILE", help="the regions to score (default: those that were estimated)")
    add("--hypothesis", action="append", metavar="FILE|DIR", help="the turns, for results that have none")
    options.add_time_unit_argument(parser)
    add(
        "--allow-new-estimates",
        action="store_true",
        help="reuse the sample for other hypotheses or estimates of the same recordings",
    )
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add("--csv", metavar="OUT.csv", help="also write a row for each hypothesis, difference and group")
    add("--report", metavar="OUT.html", help="also write a page")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.audit import audit
    from dercast.reports.terminal.audit import format_audit

    result = audit(**options.get_keywords(args, "json"))
    print(json.dumps(result.to_dict()) if args.json else format_audit(result))
    return 0
