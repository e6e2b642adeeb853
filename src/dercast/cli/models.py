"""`dercast models`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--fetch", nargs="*", metavar="NAME", help="download these models, or all but the optional ones")
    add("--networks", metavar="DIR", help="the model directory (default: $DERCAST_NETWORKS, or the cache)")
    add("--json", action="store_true", help="print a JSON line for each pretrained model")


def run(args: argparse.Namespace) -> int:
    import json
    from dataclasses import asdict

    from dercast.api.models import models
    from dercast.reports.formatting import escape_control_characters, format_table

    files = models(args.fetch or args.fetch is not None, networks=args.networks)
    if args.json:
        for file in files:
            print(json.dumps(asdict(file), default=str))
        return 0
    rows = []
    for file in files:
        status = "optional" if file.optional and file.status == "missing" else file.status
        rows.append([file.name, status, file.licence, file.source])
    print(format_table(["Model", "Status", "License", "Source"], rows, text_columns=range(4), width=100))
    print(f"\nDirectory: {escape_control_characters(str(files[0].path.parent))}")
    return 0
