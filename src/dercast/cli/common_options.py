"""Options that several commands share and that need no heavy import."""

import argparse


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace existing output files that were edited or not written by this command (never an input)",
    )
