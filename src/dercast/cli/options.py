"""Options that several commands share. Each is the keyword of the same name in Python."""

import argparse
import logging
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from dercast.formats.registry import TIME_UNITS


def get_keywords(args: argparse.Namespace, *excluded_names: str) -> dict[str, Any]:
    """Return the options that were passed. The command's Python function alone defines the defaults."""
    excluded_names = ("command", "run", "verbose", *excluded_names)
    return {
        name: value
        for name, value in vars(args).items()
        if name not in excluded_names and value not in (None, [])
    }


def parse_rate(text: str) -> float:
    """Parse a fraction, such as 0.2 or 20%. A bare 20 is rejected: as a limit it would never be exceeded."""
    is_percentage = text.endswith("%")
    value = float(text[:-1]) / 100 if is_percentage else float(text)
    if not 0 <= value <= (math.inf if is_percentage else 2):
        raise argparse.ArgumentTypeError(f"expected a fraction such as 0.2, or 20%, got {text}")
    return value


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", metavar="AUDIO|DIR", help="recordings, directories of them, or manifests")
    add("--manifest", metavar="FILE", help="a CSV or TSV table with an 'audio' column, or NeMo's JSON lines")
    add("--channel", type=int, metavar="N", help="use only this channel, counted from 1 (default: mix them)")
    add_track_argument(parser)


def add_pipeline_arguments(parser: argparse.ArgumentParser, extra_systems: Sequence[str] = ()) -> None:
    from dercast.diarization import SYSTEMS  # Here, so that `score` does not import it.

    add = parser.add_argument_group("built-in diarization").add_argument
    add("--system", choices=(*SYSTEMS, *extra_systems), help="the pipeline (default: light)")
    add(
        "--embedder",
        metavar="NAME|FILE",
        help="the speaker encoder: ge2e (default), wespeaker or an ONNX file",
    )
    add("--step", type=float, metavar="SECONDS", help="the step between segmentation windows")
    add("--threshold", type=float, metavar="DISTANCE", help="the clustering threshold, between unit vectors")
    add("--num-speakers", type=int, metavar="N", help="the number of speakers, if known")
    add("--min-speakers", type=int, metavar="N", help="the minimum number of speakers")
    add("--max-speakers", type=int, metavar="N", help="the maximum number of speakers")


def add_routing_arguments(group: argparse._ArgumentGroup) -> None:
    add = partial(group.add_argument, type=parse_rate)
    add("--budget", metavar="FRACTION", help="escalate this fraction of the audio, greatest gain first")
    add("--escalate-above", metavar="DER", help="escalate wherever the estimated DER is higher")
    add("--escalate-confusion", metavar="RATE", help="escalate wherever the estimated confusion is higher")


def add_execution_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("execution").add_argument
    add("--jobs", type=int, metavar="N", help="the number of cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://HOST:8786")
    add("--device", choices=("cpu", "cuda"), help="the device for the pretrained models (default: cpu)")
    add(
        "--networks",
        metavar="DIR",
        help="the directory of pretrained models (default: $DERCAST_NETWORKS, or the cache)",
    )


def log_failure(recording_id: str, message: str) -> None:
    """Log one recording's error, prefixed with its id unless `message` contains that."""
    from dercast.reports.formatting import escape_control_characters

    prefix = "" if recording_id in message else f"{recording_id}: "
    logging.getLogger("dercast").error("dercast: %s", escape_control_characters(prefix + message))


def add_track_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--track",
        type=_parse_track,
        metavar="N|all",
        help="the audio track to use, counted from 1, or all of them (default: mix those that differ)",
    )


def add_time_unit_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--time-unit", choices=TIME_UNITS, help="the unit of times that are bare numbers, if it is ambiguous"
    )


def _parse_track(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number or 'all', got {text}")
    return text if text == "all" else int(text)
