"""`dercast evaluate`."""

import argparse

from dercast.cli import dataset_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", metavar="AUDIO|DIR", help="recordings, or directories of them")
    dataset_options.add_reference_argument(parser)
    add("--model", metavar="default|paper|FILE", help="the estimator to measure (default: default)")
    add(
        "--estimates", action="append", metavar="RESULTS.jsonl", help="measure saved estimates, with no audio"
    )
    add("--plot", metavar="OUT.png", help="estimated against true DER; for two hypotheses, also DER by cost")
    add(
        "--costs",
        type=float,
        nargs=2,
        metavar=("FIRST", "SECOND"),
        help="each system's cost on all the audio",
    )
    dataset_options.add_protocol_arguments(parser)
    dataset_options.add_dataset_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.evaluate import evaluate
    from dercast.reports.terminal.evaluation import format_evaluation

    evaluation = evaluate(**options.get_keywords(args, "json"))
    print(json.dumps(evaluation.to_dict()) if args.json else format_evaluation(evaluation))
    return 0
