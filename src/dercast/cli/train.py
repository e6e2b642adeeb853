"""`dercast train`."""

import argparse

from dercast.cli import dataset_options, options

_NO_IMPROVEMENT_MESSAGE = (
    "Adapting did not lower the error, so the model keeps its estimates and only its intervals were "
    "fitted to these recordings. More labeled recordings may help."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO|DIR", help="recordings, or directories of them")
    dataset_options.add_reference_argument(parser)
    add("--output", required=True, metavar="MODEL.dercast", help="the model file to write")
    add("--kind", choices=("default", "paper"), help="the default model's kind, or the paper's SVR")
    add("--from", dest="from_", metavar="MODEL", help="fine-tune this model: default, or a file")
    dataset_options.add_protocol_arguments(parser)
    dataset_options.add_dataset_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from dercast.api.train import train
    from dercast.reports.formatting import wrap_text
    from dercast.reports.terminal.evaluation import format_accuracies

    result = train(**options.get_keywords(args, "json"))
    if args.json:
        print(json.dumps(result.to_dict()))
    else:
        print(
            wrap_text(f"Wrote the model {result.model.label}"),
            format_accuracies(result.accuracy),
            sep="\n\n",
        )
        if result.model.training.get("adapting_helped") is False:
            print("", wrap_text(_NO_IMPROVEMENT_MESSAGE), sep="\n")
    return 0
