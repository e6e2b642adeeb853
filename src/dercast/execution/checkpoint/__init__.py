"""Saved results, from which an interrupted or repeated run resumes.

`Provenance` decides whether a saved result is current, and whether a new one may replace it. Results are
stored as lines of one file (`ResultCheckpoint`), as a file for each recording (`OutputDirectory`), or as
intermediate values that can be recomputed (`FileCache`).
"""

from dercast.execution.checkpoint.file_cache import FileCache
from dercast.execution.checkpoint.output_directory import OutputDirectory
from dercast.execution.checkpoint.provenance import Provenance, get_file_signature
from dercast.execution.checkpoint.result_file import ResultCheckpoint

__all__ = ["FileCache", "OutputDirectory", "Provenance", "ResultCheckpoint", "get_file_signature"]
