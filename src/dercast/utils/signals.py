"""Cleanup on termination signals."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """Run the block's `finally` clauses on SIGTERM or SIGHUP, then die of that signal as by default.

    Does nothing outside the main thread, or for a signal that the program handles or ignores.
    """
    received_signals: list[int] = []

    def raise_exit(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        raise SystemExit(128 + signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    handled_signals = [
        number
        for number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    try:
        for number in handled_signals:
            signal.signal(number, raise_exit)
        yield
    finally:
        for number in handled_signals:
            signal.signal(number, signal.SIG_DFL)
        if received_signals:
            signal.raise_signal(received_signals[0])
