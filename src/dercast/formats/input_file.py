"""Reading a file's bytes within the size limit, and decoding them."""

import codecs
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from dercast.core.types import StrPath
from dercast.formats.errors import ParseError, annotate_error_source
from dercast.formats.registry import MAX_BYTES, TimeUnit


class DecodedText(NamedTuple):
    text: str
    notes: tuple[str, ...]
    encoding: str


@dataclass(frozen=True)
class InputFile:
    """What a format's `parse_turns` receives: the content, and the options that the user passed."""

    path: Path
    data: bytes
    format: str | None = None
    time_unit: TimeUnit | None = None
    is_in_directory: bool = False

    @cached_property
    def decoded(self) -> DecodedText:
        return decode_text(self.data)

    @property
    def text(self) -> str:
        return self.decoded.text

    @property
    def default_id(self) -> str:
        """The id of a recording that the content does not name."""
        return strip_gzip_suffix(self.path).stem

    @property
    def is_binary(self) -> bool:
        return self.data.startswith((b"PK\x03\x04", b"ooBinaryFile"))


def strip_gzip_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`, decompressed if it ends in .gz."""
    try:
        with path.open("rb") as file:
            return _read_gzip(file) if path.suffix.lower() == ".gz" else read_within_limit(file)
    except OSError as error:
        code = "file_not_found" if isinstance(error, FileNotFoundError) else "io_error"
        raise ParseError(f"cannot be read ({error.strerror}); check the path", code=code) from None


def read_text(path: StrPath) -> str:
    with annotate_error_source(path):
        return decode_text(read_bytes(Path(path))).text


def read_within_limit(file: IO[bytes]) -> bytes:
    # In blocks, because pipes and compressed streams do not report their size.
    content = io.BytesIO()
    while block := file.read(2**20):
        content.write(block)
        if content.tell() > MAX_BYTES:
            message = f"larger than the limit of {MAX_BYTES >> 20} MiB; split it by recording"
            raise ParseError(message, code="limit_exceeded")
    return content.getvalue()


def decode_text(data: bytes) -> DecodedText:
    """Decode `data` in the encoding that chardet detects, with newlines normalized."""
    encoding = "utf-8-sig"
    # Loading chardet would add 45 ms to scoring an RTTM file.
    if not data.isascii() and not data.startswith(codecs.BOM_UTF8):
        import chardet

        encoding = chardet.detect(data, max_bytes=len(data), prefer_superset=True)["encoding"] or encoding
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        message = 'not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")'
        raise ParseError(message, f"line {line_number}") from None
    note = f"not UTF-8, so read as {encoding}; if names look wrong, save the file as UTF-8"
    return DecodedText(
        text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text,
        () if encoding.lower().startswith("utf") else (note,),
        encoding,
    )


def _read_gzip(file: IO[bytes]) -> bytes:
    import gzip
    import zlib

    try:
        return read_within_limit(gzip.GzipFile(fileobj=file))  # type: ignore[arg-type]
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise ParseError("truncated or invalid gzip file; copy it again") from None
