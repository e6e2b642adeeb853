import argparse
import logging

from dercast.cli.common_options import add_overwrite_option
from dercast.cli.estimate import LIMIT_EXCEEDED_STATUS
from dercast.cli.options import parse_rate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", metavar="RESULTS.jsonl", help="files saved by estimate --output"
    )
    parser.add_argument("--by", metavar="COLUMN", help="a column of the manifest to group by, such as day")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of tables")
    parser.add_argument("--csv", metavar="OUT.csv", help="also write a row for each group")
    parser.add_argument("--report", metavar="OUT.html", help="also write a page with a trend plot")
    parser.add_argument(
        "--fail-above",
        type=parse_rate,
        metavar="DER",
        help=f"exit with status {LIMIT_EXCEEDED_STATUS} if any group's pooled estimate is higher",
    )
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.summarize import summarize
    from dercast.reports.terminal.summary import format_alert, format_summary

    summary = summarize(args.results, by=args.by, csv=args.csv, report=args.report, overwrite=args.overwrite)
    print(json.dumps(summary.to_dict()) if args.json else format_summary(summary))
    groups = [] if args.fail_above is None else summary.find_groups_above(args.fail_above)
    if groups:
        logging.getLogger("dercast").warning("%s", format_alert(summary, groups, args.fail_above))
    return LIMIT_EXCEEDED_STATUS if groups else 0
