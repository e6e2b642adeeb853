"""The table of formats. It imports no reader, so that `--help` can list the names without loading them."""

from typing import Literal, NamedTuple

type TimeUnit = Literal["s", "ms"]
TIME_UNITS = ("s", "ms")


class FormatSpec(NamedTuple):
    """A format, implemented by the module of `dercast.formats` that has its name."""

    extensions: tuple[str, ...]
    """The first is the one that is written."""
    signature: str
    """A regular expression that matches in the first 4,096 characters of a file."""
    is_writable: bool = False
    has_recording_ids: bool = False
    is_secondary: bool = False
    """Whether, in a directory, the file yields to another format's file of the same recording."""


# Signatures are tried in this order when a file's extension is missing or wrong.
FORMATS = {
    "textgrid": FormatSpec((".TextGrid",), r'\A(ooBinaryFile|\s*(File type = )?"ooTextFile)', True),
    "teams": FormatSpec((".docx",), r"\APK\x03\x04", is_secondary=True),
    "vtt": FormatSpec((".vtt",), r"\A\s*WEBVTT", True),
    "srt": FormatSpec((".srt",), r"\A\s*\d+\s+-?[\d:,.]+ *-->", True),
    "elan": FormatSpec((".eaf",), r"\A\s*<(?s:.*)ANNOTATION_DOCUMENT"),
    "json": FormatSpec((".json", ".jsonl", ".ndjson"), r'\A\s*(\[\s*)?\{\s*"', True, True),
    "rttm": FormatSpec(
        (".rttm",),
        r"(?m)^(SPEAKER|SPKR-INFO)[ \t]+\S+[ \t]+\S+[ \t]+(<NA>|[-\d.]+)[ \t]+(<NA>|[-\d.]+)[ \t]",
        True,
        True,
    ),
    "audacity": FormatSpec(
        (".txt", ".aud"),
        r"\A\s*(#.*\n\s*)*-?\d[\d.,]*(\t\d[\d.,]*(\t|\s*$)| +\d[\d.,]* +[^\d\s])",
        True,
    ),
    "csv": FormatSpec(
        (".csv", ".tsv"), r"(?im)^(?=.*[,;\t|])(?=.*(start|begin|onset)).*(end|dur|stop)", True, True
    ),
    "otter": FormatSpec((".txt",), r"(\A|\n\s*\n)\S.{0,80}[ \t](\d+:)?\d+:\d\d[ \t]*\n", is_secondary=True),
    "stm": FormatSpec(
        (".stm",),
        r"\A\s*(;;.*\n\s*)*\S+ (\d|[A-Z]) \S+ \d+\.\d+ \d+\.\d+\s",
        has_recording_ids=True,
        is_secondary=True,
    ),
}

JSON_VENDORS = (
    "nemo",
    "lhotse",
    "seglst",
    "dercast",
    "labelstudio",
    "macwhisper",
    "whisperx",
    "openai",
    "pyannote",
    "azure",
    "aws",
    "aws-analytics",
    "deepgram",
    "speechmatics",
    "watson",
    "google",
    "elevenlabs",
    "assemblyai",
    "rev",
    "gladia",
    "soniox",
    "funasr",
    "fluidaudio",
    "insanely-fast-whisper",
    "whispercpp",
    "podcast",
    "generic",
)
"""The modules of `dercast.formats.json`, with hyphens for underscores, in order of detection."""

READABLE_FORMATS = (*FORMATS, *JSON_VENDORS)

WRITABLE_FORMATS = {name: spec.extensions[0] for name, spec in FORMATS.items() if spec.is_writable}
"""The extension of each format that is written."""

MAX_BYTES = 256 * 2**20
MAX_NESTING_DEPTH = 64


def get_formats_for_extension(extension: str) -> list[str]:
    return [name for name, spec in FORMATS.items() if extension.lower() in map(str.lower, spec.extensions)]
