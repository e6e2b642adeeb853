"""The errors that parsers raise, and their conversion to `DercastError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from dercast.core.errors import DercastError
from dercast.formats.registry import MAX_NESTING_DEPTH


class ParseError(Exception):
    """A fault in the content. `annotate_error_source` adds the name of the file."""

    code = "invalid_turns"

    def __init__(self, message: str, location: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.location = location
        self.code = code or self.code


class UnknownFormatError(ParseError):
    """The content is in no known layout, as opposed to damaged. Directory readers skip such files."""

    code = "unknown_format"


class NoSpeakersError(ParseError):
    code = "no_speakers"

    def __init__(self) -> None:
        super().__init__(
            "the transcript names no speakers, so diarization was off; "
            "rerun it with diarization (speaker labels) on, or pass the JSON if only that has them"
        )


class NestingDepthError(ParseError):
    code = "limit_exceeded"

    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_NESTING_DEPTH} levels deep, which no file of turns is")


@contextmanager
def annotate_error_source(source: object) -> Iterator[None]:
    """Raise a `ParseError` of the block as a `DercastError` that starts with `source` and the location."""
    try:
        yield
    except ParseError as error:
        prefix = f"{source}, {error.location}" if error.location else source
        raise DercastError(f"{prefix}: {error}", code=error.code) from None


@contextmanager
def annotate_error_location(location: str) -> Iterator[None]:
    """Set `location`, such as "line 3", on a `ParseError` of the block that has none."""
    try:
        yield
    except ParseError as error:
        error.location = error.location or location
        raise


def truncate_repr(value: object) -> str:
    """Quote a user's value on one line of at most 40 characters."""
    return repr(str(value)[:40])
