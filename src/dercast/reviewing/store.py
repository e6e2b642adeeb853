"""The two files of a review: the corrected transcript, and the log of decisions from which it resumes."""

import hashlib
import json
import threading
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from dercast.core.errors import DercastError
from dercast.correction import rewrite
from dercast.correction.edits import parse_edit, serialize_edit
from dercast.formats.rewriting import SourceRecording
from dercast.reviewing.transcript import Decision
from dercast.utils.atomic_write import get_file_status, is_stream, write_atomically
from dercast.utils.output_files import OutputGuard

MAX_IMMEDIATE_BYTES = 250_000
"""Rewriting a larger file after each decision would make the reviewer wait."""
_MAX_WRITE_TIME_FRACTION = 0.1
_LOG_FORMAT = 1


class ReviewStore:
    """Saves the decisions of `source` to `output` and to `<output>.review.json`."""

    def __init__(self, source: SourceRecording, output: Path, guard: OutputGuard) -> None:
        self.source = source
        self.output = guard.prepare(output, "review", defer_check=True)
        if is_stream(get_file_status(output)):
            message = f"{output}: `output` is rewritten after each decision, so it must be a regular file"
            raise DercastError(message, code="invalid_parameter", parameter="output", value=str(output))
        self.log_path = guard.prepare(f"{output}.review.json", "review log", defer_check=True).path
        # Texts are omitted, so that correcting a word in the input keeps the review.
        turns_json = json.dumps([turn[:3] for turn in source.turns])
        self._header = {"format": _LOG_FORMAT, "turns": hashlib.sha256(turns_json.encode()).hexdigest()}
        self.error: DercastError | None = None
        self._logged_decisions: Sequence[Decision] = ()
        self._written_decisions: Sequence[Decision] = self._logged_decisions
        self._write_seconds = 0.0
        self._output_lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def load_decisions(self) -> list[Decision]:
        """Return the saved decisions. If existing files cannot be resumed from, raise unless `overwrite`."""
        try:
            log = json.loads(self.log_path.read_bytes())
            if {key: log[key] for key in self._header} == self._header:
                return [list(map(parse_edit, decision)) for decision in log["decisions"]]
            problem = f"{self.log_path}: is the review of other turns, or the hypothesis has changed since"
        except FileNotFoundError:
            if not self.output.path.exists():
                return []
            problem = (
                f"{self.output.path}: already exists, and there is no {self.log_path.name} to resume from"
            )
        except ValueError, LookupError, TypeError, RecursionError, DercastError:
            problem = f"{self.log_path}: is damaged, or is not the log of a review"
        if self.output.overwrite:
            return []
        raise DercastError(
            f"{problem}; specify another `output`, or pass `overwrite=True` to start again",
            code="checkpoint_conflict",
            parameter="output",
            value=str(self.output.path),
        )

    def save_decisions(self, decisions: Sequence[Decision], *, may_defer: bool = False) -> None:
        """Write both files atomically, or raise `DercastError` and leave the log unchanged.

        With `may_defer`, a large `output` is written later, by a thread that reports a failure in `error`.
        """
        is_large = len(self.source.document.rewriter.file.data) > MAX_IMMEDIATE_BYTES
        if not (may_defer and (is_large or self.error)):
            with self._output_lock:
                self._write_output(decisions)
                self._write_log(decisions)
            return
        self._write_log(decisions)
        if self._timer is None:
            self._timer = threading.Timer(max(1, self._write_seconds / _MAX_WRITE_TIME_FRACTION), self.flush)
            self._timer.daemon = True
            self._timer.start()

    def restore_output(self, decisions: Sequence[Decision]) -> None:
        """Save loaded `decisions`. If the format rejects one, set `error`, so that it can be undone."""
        try:
            self.save_decisions(decisions)
        except DercastError as error:
            if error.code != "unwritable_format":
                raise
            self._logged_decisions, self.error = decisions, error

    def flush(self) -> None:
        """Write `output` if it is behind the log."""
        with self._output_lock:
            timer, self._timer = self._timer, None
            if timer:
                timer.cancel()
            if self._logged_decisions is not self._written_decisions:
                try:
                    self._write_output(self._logged_decisions)
                except DercastError as error:
                    self.error = error

    def _write_output(self, decisions: Sequence[Decision]) -> None:
        start_time = time.monotonic()
        self.output.write(rewrite(self.source, chain.from_iterable(decisions)))
        self._written_decisions, self._write_seconds, self.error = (
            decisions,
            time.monotonic() - start_time,
            None,
        )

    def _write_log(self, decisions: Sequence[Decision]) -> None:
        serialized = [list(map(serialize_edit, decision)) for decision in decisions]
        write_atomically(self.log_path, json.dumps(self._header | {"decisions": serialized}))
        self._logged_decisions = decisions
