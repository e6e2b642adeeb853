"""Passes the editor's link, which contains its token, to this user alone."""

import os
import stat
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def publish_link(url: str, *, open_browser: bool) -> Iterator[None]:
    """Print `url` and open it, through a private redirecting page that exists until the block ends.

    A browser's arguments are in the process list, so they contain only that page's path. So does standard
    output, if it is a file that others may read.
    """
    with tempfile.TemporaryDirectory(prefix="dercast-review-") as directory:  # Mode 0700.
        path = Path(directory, "open.html")
        path.touch(0o600)
        path.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">\n')
        print(path.as_uri() if _is_stdout_shared() else url, flush=True)
        if open_browser:
            # The call blocks until some browsers exit.
            threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
        yield


def _is_stdout_shared() -> bool:
    with suppress(OSError, ValueError):  # An in-memory stream has no descriptor.
        mode = os.fstat(sys.stdout.fileno()).st_mode
        return stat.S_ISREG(mode) and bool(mode & (stat.S_IRGRP | stat.S_IROTH))
    return False
