"""A fallback diarizer that is an external command."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.datasets.matching import format_id_list, match_ids
from dercast.datasets.recordings import Recording
from dercast.datasets.sources import ReadOptions

_AUDIO, _OUTPUT = "{audio}", "{output}"
_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_STDERR_TAIL_BYTES = 400


@dataclass(frozen=True)
class DiarizerCommand:
    """Runs without a shell, and substitutes inside each argument, so a file name is never parsed."""

    arguments: tuple[str, ...]
    timeout: float | None = None
    """In seconds."""

    @classmethod
    def parse(cls, command: str | Sequence[StrPath], timeout: float | None) -> Self:
        """Split a string with POSIX quoting. `{audio}` is appended if no argument contains it."""

        def build_error(problem: str) -> DercastError:
            message = f"`robust_command` {problem}"
            return DercastError(message, code="invalid_parameter", parameter="robust_command", value=command)

        try:
            arguments = (
                shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
            )
        except ValueError as error:
            raise build_error(f"cannot be split into arguments: {str(error).lower()}") from None
        if not arguments:
            raise build_error("is empty; pass a program and its arguments")
        if isinstance(command, str) and (operators := _SHELL_OPERATORS.intersection(arguments)):
            raise build_error(f"runs without a shell, but contains {min(operators)!r}; put it in a script")
        if shutil.which(arguments[0]) is None:
            raise build_error(f"starts with {arguments[0]!r}, which is not an executable file or on PATH")
        if timeout is not None and not 0 < timeout <= 1e6:
            raise DercastError(
                f"`robust_timeout` must be in (0, 1000000] seconds, got {timeout:g}",
                code="invalid_parameter",
                parameter="robust_timeout",
                value=timeout,
            )
        has_audio = any(_AUDIO in argument for argument in arguments)
        return cls((*arguments, *(() if has_audio else (_AUDIO,))), timeout)

    def diarize(self, recording: Recording, read_options: ReadOptions) -> Turns:
        """Read the file or directory whose path starts with `{output}`, or else standard output."""
        if recording.path is None:
            raise _build_failure("requires an audio file; pass a path, or a function as `robust`")
        with tempfile.TemporaryDirectory(prefix="dercast-") as name:
            stdout_path, output_directory = Path(name, "stdout"), Path(name, "output")
            output_directory.mkdir()
            # `{output}` first, because the audio's path may contain that text.
            arguments = [
                argument.replace(_OUTPUT, str(output_directory / "turns")).replace(
                    _AUDIO, str(recording.path)
                )
                for argument in self.arguments
            ]
            self._run(arguments, stdout_path)
            paths = [stdout_path]
            if any(_OUTPUT in argument for argument in self.arguments):
                paths = list(output_directory.iterdir())
                if len(paths) != 1:
                    raise _build_failure(f"wrote {len(paths)} files at {_OUTPUT}, expected 1")
            try:
                turns_by_id = read_options.load(paths[0])
            except DercastError as error:
                cause = str(error).replace(f"{paths[0].parent}{os.sep}", "").partition("; specify")[0]
                raise _build_failure(f"returned unreadable turns: {cause}") from None
        if not (matches := match_ids([recording.id], turns_by_id, pair_single=True)):
            raise _build_failure(f"returned turns for {format_id_list(turns_by_id)}, not {recording.id!r}")
        return turns_by_id[matches[recording.id]]

    def _run(self, arguments: Sequence[str], stdout_path: Path) -> None:
        # Files, not pipes: a child's child that inherits a pipe would block the timeout.
        with stdout_path.open("wb") as stdout, tempfile.TemporaryFile() as stderr:
            try:
                status = subprocess.call(
                    arguments, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, timeout=self.timeout
                )
            except subprocess.TimeoutExpired:
                raise _build_failure(f"was killed after `robust_timeout={self.timeout:g}` seconds") from None
            except OSError as error:
                raise _build_failure(f"could not be started: {error.strerror}") from None
            if status:
                stderr.seek(max(stderr.seek(0, os.SEEK_END) - _STDERR_TAIL_BYTES, 0))
                last_lines = stderr.read().decode(errors="replace").strip().splitlines()[-1:]
                raise _build_failure(": ".join([f"exited with status {status}", *last_lines]))


def _build_failure(problem: str) -> DercastError:
    return DercastError(f"`robust_command` {problem}", code="diarizer_failed", parameter="robust_command")
