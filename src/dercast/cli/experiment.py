"""`dercast experiment`."""

import argparse

from dercast.cli import dataset_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, purpose in (("--train", "to train on"), ("--test", "to evaluate on, each separately")):
        add(
            flag,
            action="extend",
            nargs="+",
            required=True,
            metavar="DIR",
            help=f"directories of audio and RTTM {purpose}",
        )
    add(
        "--output", required=True, metavar="DIR", help="where the tables and the plot go; run again to resume"
    )
    dataset_options.add_protocol_arguments(parser)
    dataset_options.add_dataset_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.experiment import experiment
    from dercast.reports.terminal.evaluation import format_experiment

    result = experiment(**options.get_keywords(args, "json"))
    print(json.dumps(result.to_dict()) if args.json else format_experiment(result))
    return 0
