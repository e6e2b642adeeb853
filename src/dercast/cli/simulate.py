"""`dercast simulate`."""

import argparse

from dercast.cli import dataset_options, options
from dercast.simulation.scenarios import SCENARIOS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--voices",
        nargs="+",
        required=True,
        metavar="DIR|FILE",
        help="clean speech, one file for each speaker; a conversation's voices come from one directory",
    )
    add(
        "--patterns",
        nargs="+",
        required=True,
        metavar="RTTM",
        help="real references whose turn-taking is replayed; each is drawn as often",
    )
    add("--output", required=True, metavar="DIR", help="where to write; run again to resume or to add more")
    add("--noise", nargs="+", metavar="DIR", help="noise and music, with a directory for each kind")
    add("--rooms", nargs="+", metavar="DIR", help="impulse responses, with a directory for each room")
    add("--count", type=int, metavar="N", help="how many conversations (default: 100)")
    add("--seed", type=int, metavar="S", help="the same seed gives the same conversations (default: 0)")
    add("--duration", type=float, nargs=2, metavar=("MIN", "MAX"), help="seconds (default: 30 120)")
    add("--speakers", type=int, nargs=2, metavar=("MIN", "MAX"), help="speakers in each (default: 1 10)")
    add("--scenes", nargs="+", choices=list(SCENARIOS), help="the kinds of recording to make (default: all)")
    dataset_options.add_file_arguments(parser)
    folds = parser.add_mutually_exclusive_group()
    folds.add_argument(
        "--fold", type=int, nargs=2, metavar=("K", "N"), help="use only the Kth of N parts of the voices"
    )
    folds.add_argument(
        "--except-fold", type=int, nargs=2, metavar=("K", "N"), help="use all the voices but that part"
    )


def run(args: argparse.Namespace) -> int:
    from dercast.api.simulate import simulate

    simulate(**options.get_keywords(args))
    return 0
