"""`dercast convert`."""

import argparse
import sys

from dercast.cli.common_options import add_overwrite_option
from dercast.cli.options import add_time_unit_argument
from dercast.formats import READABLE_FORMATS, WRITABLE_FORMATS, format_turns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="FILE|DIR", help="turns in any readable format")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("target", nargs="?", metavar="OUTPUT", help="the same as --output")
    output.add_argument(
        "-o",
        "--output",
        metavar="FILE|DIR",
        help="a file, whose extension gives the format, or a directory for a file per recording "
        "(default: standard output)",
    )
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=WRITABLE_FORMATS,
        help="the format to write (default: by extension, or rttm)",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=READABLE_FORMATS,
        metavar="FORMAT",
        help=f"the format to read, if it is not detected: {', '.join(READABLE_FORMATS)}",
    )
    add_time_unit_argument(parser)
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from dercast.api.convert import convert
    from dercast.reports.formatting import escape_control_characters

    output = args.output or args.target
    recordings = convert(
        args.source,
        output,
        to=args.to,
        format=args.format,
        time_unit=args.time_unit,
        overwrite=args.overwrite,
    )
    if output is None:
        text = format_turns(recordings, args.to or "rttm")
        if sys.stdout.isatty():
            print(*(escape_control_characters(line.expandtabs()) for line in text.splitlines()), sep="\n")
        else:
            # A redirected file is UTF-8 whatever the locale, as one written with --output is.
            sys.stdout.buffer.write(text.encode())
    return 0
