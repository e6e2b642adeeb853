"""`dercast sample`."""

import argparse

from dercast.cli.common_options import add_overwrite_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", metavar="RESULTS.jsonl", help="files saved by estimate --output")
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument(
        "--count", type=int, metavar="N", help="the number of recordings; raise it later to extend the sample"
    )
    size.add_argument(
        "--precision", type=float, metavar="POINTS", help="choose the count for a DER within this many points"
    )
    add("--seed", type=int, metavar="N", help="selects the random draw (default: 0)")
    add("--by", metavar="COLUMN", help="sample each value of this manifest column separately")
    add("--output", required=True, metavar="SAMPLE.csv", help="the list of recordings to label")
    add("--json", action="store_true", help="print one JSON object instead of text")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.sample import sample
    from dercast.cli.options import get_keywords
    from dercast.reports.terminal.audit import format_sample

    result = sample(**get_keywords(args, "json"))
    print(json.dumps(result.to_dict()) if args.json else format_sample(result))
    return 0
