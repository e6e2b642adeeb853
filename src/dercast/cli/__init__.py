"""The `dercast` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from dercast.core.errors import DercastError
from dercast.utils.signals import unwind_on_termination
from dercast.utils.threads import SINGLE_THREAD_BLAS_ENVIRONMENT
from dercast.version import __version__

logger = logging.getLogger("dercast")

COMMANDS = {
    "estimate": "estimate a diarization's error rate without a reference",
    "score": "score a diarization exactly against a reference",
    "review": "correct a transcript's speakers by ear, in the browser",
    "correct": "apply the confident speaker suggestions to a transcript, in its own format",
    "diarize": "find who spoke when",
    "compare": "compare saved scores or estimates of two or more systems",
    "summarize": "aggregate saved estimates, by group",
    "sample": "choose the recordings to label for an audit",
    "audit": "measure a corpus's DER from its estimates and a labeled sample",
    "monitor": "warn about the faults of a live audio stream",
    "serve": "run an HTTP service that estimates, scores, corrects and monitors",
    "convert": "convert turns from one file format to another",
    "simulate": "simulate labeled conversations from speech, noise and room impulse responses",
    "train": "train an estimator, or adapt one to your recordings",
    "evaluate": "measure an estimator against true error rates",
    "experiment": "run the paper's whole experiment",
    "models": "list the pretrained models, or fetch them for an offline machine",
}
SHELLS = ("bash", "zsh", "fish", "powershell")

_GC_THRESHOLD = 100_000


class _PrintCompletionAction(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, values: Any, option_string: Any = None
    ) -> None:
        from argcomplete import shellcode

        print(shellcode([parser.prog], shell=values))
        parser.exit()


def build_parser(commands: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """Build the parser with the options of `commands` only: importing the others would slow every start."""
    parser = argparse.ArgumentParser(
        prog="dercast", description="How wrong a speaker diarization is, where and why."
    )
    parser.add_argument("--version", action="version", version=f"dercast {__version__}")
    parser.add_argument(
        "--completion",
        action=_PrintCompletionAction,
        choices=SHELLS,
        default=argparse.SUPPRESS,
        help="print the script for Tab completion",
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # Without a valid command, the help and the error message list them all.
    for name in [name for name in COMMANDS if name in commands] or COMMANDS:
        summary = COMMANDS[name]
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in commands:
            module = import_module(f"dercast.cli.{name}")
            module.add_arguments(subparser)
            subparser.add_argument(
                "--verbose", action="store_true", help="show debug messages and tracebacks"
            )
            subparser.set_defaults(run=module.run)
    return parser


def _tune_process() -> None:
    os.environ.update(SINGLE_THREAD_BLAS_ENVIRONMENT)
    # Garbage collection during imports and at exit takes time and finds no cycles.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)


def _describe_error(error: Exception, verbose: bool) -> str:
    if isinstance(error, DercastError):
        return error.cli_message
    if isinstance(error, OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    summary = f"internal error ({type(error).__name__}: {str(error).strip().partition('\n')[0]})"
    return summary if verbose else f"{summary}; this is a bug: rerun with --verbose for the traceback"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if "numpy" not in sys.modules:  # Otherwise another program is calling, and owns the process's settings.
        _tune_process()
    if "_ARGCOMPLETE" in os.environ:  # The shell requests completions; `autocomplete` exits.
        from argcomplete import autocomplete

        autocomplete(build_parser(os.environ["COMP_LINE"].split()), always_complete_options=False)
    argv = sys.argv[1:] if argv is None else argv
    # A character that the encoding lacks (cp1252, ASCII) is escaped, which keeps ids distinguishable.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser(argv[:1]).parse_args(argv)
    verbose = vars(args).pop("verbose")  # The remaining options are the command's keywords.
    logger.addHandler(handler := logging.StreamHandler())
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    try:
        with unwind_on_termination():
            exit_status = int(args.run(args))
            sys.stdout.flush()
            return exit_status
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Python would report it again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        logger.debug("The command failed:", exc_info=True)
        print(f"dercast: {_describe_error(error, verbose)}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
