"""`dercast compare`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        metavar="FILE",
        help="files saved by score --json, or by estimate --output; the first system is the baseline",
    )
    parser.add_argument("--json", action="store_true", help="print the comparison as one JSON object")


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.compare import compare
    from dercast.scoring.comparison import Comparison

    comparison = compare(*args.results)
    if args.json:
        print(json.dumps(comparison.to_dict()))
    elif isinstance(comparison, Comparison):
        from dercast.reports.terminal.scores import format_comparison

        print(format_comparison(comparison))
    else:
        from dercast.reports.terminal.audit import format_estimate_comparison

        print(format_estimate_comparison(comparison))
    return 0
