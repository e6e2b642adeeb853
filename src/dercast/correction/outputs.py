"""The paths of corrected files, which have their input's format."""

from pathlib import Path

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.formats.input_file import strip_gzip_suffix
from dercast.formats.registry import get_formats_for_extension


def get_extension(path: StrPath) -> str:
    """Return the extension, such as ".json" or ".jsonl.gz"."""
    path = Path(path)
    stripped = strip_gzip_suffix(path)
    return stripped.suffix + (path.suffix if stripped != path else "")


def check_extension(output: StrPath, hypothesis: StrPath) -> None:
    """Raise if `output` is named as a file of another format than that of `hypothesis`."""
    expected, actual = (get_extension(path).lower() for path in (hypothesis, output))
    formats, other_formats = (get_formats_for_extension(e.removesuffix(".gz")) for e in (expected, actual))
    is_other_format = formats and other_formats and set(formats).isdisjoint(other_formats)
    if is_other_format or expected.endswith(".gz") != actual.endswith(".gz"):
        raise DercastError(
            f"{output}: `output` gets the format of {Path(hypothesis).name}, so its extension must be "
            f"{get_extension(hypothesis)}; 'dercast convert' changes the format afterwards",
            code="invalid_parameter",
            parameter="output",
            value=str(output),
        )
