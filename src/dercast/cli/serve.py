"""`dercast serve`."""

import argparse

from dercast.cli.options import get_keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--host",
        metavar="ADDRESS",
        help="requires a token unless it is loopback (default: 127.0.0.1)",
    )
    add("--port", type=int, metavar="N", help="the port, or 0 for a free one (default: 8000)")
    add("--token-file", metavar="FILE", help="the bearer token that clients send (default: $DERCAST_TOKEN)")
    add("--model", metavar="default|paper|FILE", help="the error model (default: default)")

    add = parser.add_argument_group("limits").add_argument
    add("--max-upload-mb", type=float, metavar="MB", help="the size of a request (default: 2500)")
    add("--max-duration", type=float, metavar="SECONDS", help="the duration of a recording (default: 43200)")
    add("--max-queue", type=int, metavar="N", help="requests that are uploading or waiting (default: 64)")
    add("--max-streams", type=int, metavar="N", help="open monitor streams (default: 100)")
    add("--upload-timeout", type=float, metavar="SECONDS", help="a pause in an upload (default: 60)")

    add = parser.add_argument_group("execution").add_argument
    add("--jobs", type=int, metavar="N", help="the number of worker processes (default: one for each core)")
    add("--device", choices=("cpu", "cuda"), help="the device for the pretrained models (default: cpu)")
    add("--networks", metavar="DIR", help="the pretrained models (default: $DERCAST_NETWORKS, or the cache)")


def run(args: argparse.Namespace) -> int:
    from dercast.server.service import serve

    serve(**get_keywords(args))
    return 0
