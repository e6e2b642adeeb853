"""`dercast review`."""

import argparse

from dercast.cli.common_options import add_overwrite_option
from dercast.cli.options import add_time_unit_argument, add_track_argument, get_keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", metavar="AUDIO", help="the recording")
    add("--hypothesis", required=True, metavar="FILE", help="the transcript or turns; never changed")
    add(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="the corrected copy, in the same format; the same command resumes from FILE.review.json",
    )
    add("--port", type=int, metavar="N", help="the port on 127.0.0.1 (default: a free one)")
    add("--no-browser", dest="browser", action="store_false", help="only print the editor's link")
    add("--format", type=str.lower, metavar="FORMAT", help="the hypothesis's format, if it is not detected")
    add_time_unit_argument(parser)
    add("--channel", type=int, metavar="N", help="use only this channel, counted from 1 (default: mix them)")
    add_track_argument(parser)
    add("--model", metavar="FILE", help="an adapted model (default: the built-in one)")
    add_overwrite_option(parser)
    add("--jobs", type=int, metavar="N", help="the number of cores to use (default: all)")
    add("--device", choices=("cpu", "cuda"), help="the device for the pretrained models (default: cpu)")
    add("--networks", metavar="DIR", help="the directory of pretrained models")


def run(args: argparse.Namespace) -> int:
    from dercast.server.review import review

    review(**get_keywords(args))
    return 0
