"""Task functions for the executor's tests, in a module that a worker process can import."""

import os
import time
from pathlib import Path

from dercast import DercastError


def run_command(command, runtime):
    """Act on `command`, and return the process id, the runtime's threads and BLAS's."""
    if command == "exit":
        os._exit(9)
    if command == "invalid":
        raise DercastError("invalid", code="invalid_audio", parameter="channel", value=3)
    if command == "bug":
        raise ZeroDivisionError("a bug")
    if command == "print":
        print("a library's message", flush=True)
    if isinstance(command, Path) and not command.exists():  # Block once, for the test to kill this process.
        command.with_suffix(".new").write_text(str(os.getpid()))
        command.with_suffix(".new").replace(command)
        time.sleep(60)
        print("still running", flush=True)
    return os.getpid(), runtime.threads, os.environ.get("OPENBLAS_NUM_THREADS")


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.01)
