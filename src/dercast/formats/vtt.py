"""WebVTT."""

import re

import webvtt

from dercast.core.turns import Turns
from dercast.formats.input_file import InputFile
from dercast.formats.labels import is_placeholder
from dercast.formats.subtitles import format_subtitles, parse_subtitles
from dercast.formats.teams import pad_milliseconds
from dercast.formats.transcript import Transcript


def parse_turns(file: InputFile) -> Transcript:
    is_from_teams = re.search(r"(?m)^\d:\d:\d+\.\d+ *-->", file.text)
    return parse_subtitles(pad_milliseconds(file.text) if is_from_teams else file.text, "vtt")


def escape_speaker(label: str) -> str:
    label = label.replace("//", "__")
    return f"{label}_" if is_placeholder(label) else label


def format_turns(turns: Turns) -> str:
    return format_subtitles(turns, "vtt", lambda speaker: f"<v {webvtt.escape(speaker)}>")
