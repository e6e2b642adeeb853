"""Compare a file's size with the lengths in its headers. FFmpeg reads a truncated file without an error."""

import io
import re
import struct
from collections.abc import Callable
from typing import IO, NamedTuple

EXACT_DURATION_FORMATS = frozenset({"aiff", "ape", "au", "flac", "nistsphere", "wv"})
"""FFmpeg formats whose declared duration is a sample count from the header."""
ESTIMATED_DURATION_FORMATS = frozenset({"aac", "mp3"})
"""FFmpeg formats whose duration may be estimated from the bit rate."""

ReadBytes = Callable[[int, int], bytes]
"""Takes an offset and a byte count. The result is zero-padded past the end of the file."""

# Placeholders for a length that is not known yet, as when streaming: 0, or near 2 or 4 GiB.
_PLACEHOLDER_LENGTHS = (
    range(1),
    range(0x7FFF0000, 0x80000100),
    range(0xFFFF0000, 1 << 32),
    range(1 << 62, 1 << 64),
)
_TOLERANCE_BYTES = 256  # Some writers count the header as samples.
_MAX_CHUNK_COUNT = 1000  # Before the samples.
_MAX_OGG_PAGE_BYTES = 65_307
_TRAILING_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN")
_CHUNK_ID = re.compile(rb"[ -~]{4}")


class ContainerInfo(NamedTuple):
    is_empty: bool = False
    is_truncated: bool = False
    has_trailing_samples: bool = False
    """A WAV file whose samples continue past the declared length, which the recorder never updated."""
    has_frame_count: bool = False
    """An MP3 file whose header declares its frame count."""


def inspect_container(file: IO[bytes]) -> ContainerInfo:
    """Inspect a seekable file's structure, and rewind it."""

    def read(offset: int, count: int) -> bytes:
        file.seek(min(offset, size))
        return file.read(count).ljust(count, b"\0")

    file.seek(0, io.SEEK_END)
    size = file.tell()
    header = read(0, 12)
    if header[:4] in (b"RIFF", b"RF64", b"BW64") and header[8:] == b"WAVE":
        info = _inspect_wav(read, size)
    elif is_truncated := _TRUNCATION_CHECKS.get(header[:4]) or _TRUNCATION_CHECKS.get(header[4:8]):
        info = ContainerInfo(is_truncated=is_truncated(read, size))
    else:
        info = ContainerInfo(is_empty=not size, has_frame_count=_has_mp3_frame_count(read))
    file.seek(0)
    return info


def _exceeds_file(start: int, length: int, size: int) -> bool:
    is_placeholder = any(length in lengths for lengths in _PLACEHOLDER_LENGTHS)
    return start + length > size + _TOLERANCE_BYTES and not is_placeholder


def _inspect_wav(read: ReadBytes, size: int) -> ContainerInfo:
    offset, rf64_length = 12, None
    for _ in range(_MAX_CHUNK_COUNT):
        chunk_id, length = struct.unpack("<4sI", read(offset, 8))
        offset += 8
        if chunk_id == b"ds64":
            rf64_length = int.from_bytes(read(offset + 8, 8), "little")
        if chunk_id == b"data":
            length = length if rf64_length is None else rf64_length
            end = offset + length
            return ContainerInfo(
                is_truncated=_exceeds_file(offset, length, size),
                has_trailing_samples=end + _TOLERANCE_BYTES < size and not _is_wav_metadata(read, end, size),
            )
        offset += length + length % 2
    return ContainerInfo()


def _is_wav_metadata(read: ReadBytes, offset: int, size: int) -> bool:
    """Whether a tag or a chunk starts at `offset`, after any padding."""
    declared_size = 8 + int.from_bytes(read(4, 4), "little")
    # The last chunk may be truncated, in which case it still fits the size that the RIFF header declares.
    limit = declared_size if _exceeds_file(0, declared_size, size) else size
    padding = _TOLERANCE_BYTES - len(read(offset, _TOLERANCE_BYTES).lstrip(b"\0"))
    for start in (offset + padding, offset + 1):
        header = read(start, 16)
        chunk_end = start + 8 + int.from_bytes(header[4:8], "little")
        if _TRAILING_TAG.match(header):
            return True
        # Samples can resemble a chunk's header, but are not also followed by padding or another chunk.
        if _CHUNK_ID.match(header) and chunk_end <= limit + 1:
            next_header = read(chunk_end, _TOLERANCE_BYTES).lstrip(b"\0")
            if chunk_end + _TOLERANCE_BYTES >= size or re.match(rb"(?s)\Z|.?[ -~]{3}", next_header):
                return True
    return False


def _is_wave64_truncated(read: ReadBytes, size: int) -> bool:
    return _exceeds_file(0, int.from_bytes(read(16, 8), "little"), size)


def _is_riff_truncated(read: ReadBytes, size: int) -> bool:
    return _exceeds_file(8, int.from_bytes(read(4, 4), "little"), size)


def _is_caf_truncated(read: ReadBytes, size: int) -> bool:
    offset = 8
    for _ in range(_MAX_CHUNK_COUNT):
        chunk_id, length = struct.unpack(">4sQ", read(offset, 12))
        if chunk_id == b"data":
            return _exceeds_file(offset + 12, length, size)
        offset += 12 + length
    return False


def _is_asf_truncated(read: ReadBytes, size: int) -> bool:
    data_offset = int.from_bytes(read(16, 8), "little")
    return _exceeds_file(data_offset, int.from_bytes(read(data_offset + 16, 8), "little"), size)


def _is_mp4_truncated(read: ReadBytes, size: int) -> bool:
    offset, has_index = 0, False
    while offset < size:
        length, box_type, extended_length = struct.unpack(">I4sQ", read(offset, 16))
        length = extended_length if length == 1 else length
        if offset + length > size and box_type in (b"mdat", b"moof", b"moov"):
            return True
        has_index |= box_type in (b"moov", b"meta")  # Images have only `meta`.
        if length < 8:  # This box extends to the end of the file.
            break
        offset += length
    return not has_index


def _is_ogg_truncated(read: ReadBytes, size: int) -> bool:
    """Only an incomplete page counts: many recorders never set the end-of-stream flag."""
    tail = read(max(size - _MAX_OGG_PAGE_BYTES, 0), min(size, _MAX_OGG_PAGE_BYTES))
    page_start = tail.rfind(b"OggS\0")
    if page_start < 0 or page_start + 27 > len(tail):
        return True
    body_start = page_start + 27 + tail[page_start + 26]
    page_end = body_start + sum(tail[page_start + 27 : body_start])
    return page_end > len(tail) or tail[page_end:] in (b"O", b"Og", b"Ogg", b"OggS")


def _is_matroska_truncated(read: ReadBytes, size: int) -> bool:
    """Skip each element, or enter it if its length is unknown, as in a browser's recordings."""
    offset = 0
    while offset < size:
        header = read(offset, 16)
        id_width = 9 - header[0].bit_length()
        length_width = 9 - header[id_width].bit_length()
        if id_width > 4 or length_width > 8:
            return offset + id_width >= size
        unknown_length = (1 << 7 * length_width) - 1
        length = int.from_bytes(header[id_width : id_width + length_width]) & unknown_length
        offset += id_width + length_width + (0 if length == unknown_length else length)
        if header[:4] == b"\x18\x53\x80\x67" and length != unknown_length:  # Segment, the root element.
            break
    return offset > size


_TRUNCATION_CHECKS: dict[bytes, Callable[[ReadBytes, int], bool]] = {
    b"riff": _is_wave64_truncated,
    b"RIFF": _is_riff_truncated,
    b"caff": _is_caf_truncated,
    b"\x30\x26\xb2\x75": _is_asf_truncated,
    b"ftyp": _is_mp4_truncated,
    b"OggS": _is_ogg_truncated,
    b"\x1a\x45\xdf\xa3": _is_matroska_truncated,
}


def _has_mp3_frame_count(read: ReadBytes) -> bool:
    offset = 0
    while (tag := read(offset, 10)).startswith(b"ID3"):
        offset += 10 + sum(byte << 7 * index for index, byte in enumerate(reversed(tag[6:])))
    frame = read(offset, 48)
    if not parse_mp3_frame_size(frame):
        return False
    for marker in (b"Xing", b"Info"):
        if (start := frame.find(marker, 0, 40)) > 0:
            has_count, frame_count = frame[start + 7] & 1, int.from_bytes(frame[start + 8 : start + 12])
            return bool(has_count and frame_count)
    return frame[36:40] == b"VBRI"


def parse_mp3_frame_size(frame: bytes) -> int:
    """Return the size in bytes that a layer III frame's header declares, or 0 if `frame` is not one."""
    header = int.from_bytes(frame[:4].ljust(4, b"\0"))
    version, padding = header >> 19 & 3, header >> 9 & 1
    bit_rate_index, sample_rate_index = header >> 12 & 15, header >> 10 & 3
    if (
        header & 0xFFE60000 != 0xFFE20000
        or version == 1
        or bit_rate_index in (0, 15)
        or sample_rate_index == 3
    ):
        return 0
    sample_rate = (44_100, 48_000, 32_000)[sample_rate_index] // {3: 1, 2: 2, 0: 4}[version]
    if version == 3:
        kbps = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)[bit_rate_index - 1]
        return 144_000 * kbps // sample_rate + padding
    kbps = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)[bit_rate_index - 1]
    return 72_000 * kbps // sample_rate + padding
