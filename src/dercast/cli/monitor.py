"""`dercast monitor`."""

import argparse
import json
import logging

from dercast.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE|-", help="an audio file, a named pipe, or - for standard input")
    add("--sample-rate", type=int, metavar="HZ", help="read raw 16-bit little-endian PCM at this rate")
    add("--channels", type=int, metavar="N", help="the number of channels of raw PCM (default: 1)")
    options.add_track_argument(parser)
    add(
        "--expect",
        action="append",
        metavar="CAUSE",
        help="a condition that is normal here, such as narrowband",
    )
    add(
        "--estimate-interval",
        type=float,
        metavar="SECONDS",
        help="the time between estimates; 0 disables them (default: 120)",
    )
    add("--model", metavar="default|paper|FILE", help="the error model of the estimates (default: default)")
    add(
        "--networks",
        metavar="DIR",
        help="the directory of pretrained models (default: $DERCAST_NETWORKS, or the cache)",
    )
    add("--json", action="store_true", help="print a line of JSON for each event")


def run(args: argparse.Namespace) -> int:
    from dercast.api.monitor import monitor
    from dercast.reports.terminal.events import format_event

    has_alerts = False
    for event in monitor(**options.get_keywords(args, "json")):
        print(json.dumps(event.to_dict()) if args.json else format_event(event), flush=True)
        has_alerts |= event.event == "alert"
    if not has_alerts:
        logging.getLogger("dercast").info("The stream ended with no alert")
    return 0
