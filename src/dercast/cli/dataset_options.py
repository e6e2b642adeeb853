"""Arguments of the commands that take recordings with references."""

import argparse

from dercast.cli import options
from dercast.cli.common_options import add_overwrite_option
from dercast.diarization import SYSTEMS


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--hypothesis", action="append", metavar="FILE|DIR", help="a system's turns; may be repeated")
    add("--system", action="append", choices=SYSTEMS, help="run this built-in pipeline; may be repeated")
    add("--embedder", metavar="NAME|FILE", help="its encoder: ge2e (default), wespeaker or an ONNX file")
    add("--embeddings", action="append", metavar="DIR", help="DIR/<id>.npz, once for each --hypothesis")
    add("--uem", metavar="FILE", help="the regions whose reference is known (default: all of the audio)")
    add("--group", metavar="REGEX", help="ids in which this matches the same text count as one recording")
    add("--full-dnsmos", action="store_true", help="score every segment, as the paper does; far slower")
    add("--json", action="store_true", help="print the result as one JSON object")
    add_file_arguments(parser)
    options.add_execution_arguments(parser)


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_track_argument(parser)
    options.add_time_unit_argument(parser)
    add_overwrite_option(parser)


def add_reference_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reference", required=True, metavar="FILE|DIR", help="the reference turns")


def add_protocol_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--collar", type=float, metavar="SECONDS", help="predict DER with this on EACH side (default: 0)")
    add("--skip-overlap", action="store_true", help="predict DER without the reference's overlapped speech")
