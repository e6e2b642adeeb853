"""SubRip. Speakers are written as WhisperX writes them: `[Ann Lee]: text`."""

import re

import webvtt

from dercast.core.turns import Turns
from dercast.formats import vtt
from dercast.formats.input_file import InputFile
from dercast.formats.subtitles import format_subtitles, parse_subtitles
from dercast.formats.transcript import Transcript


def parse_turns(file: InputFile) -> Transcript:
    return parse_subtitles(file.text, "srt")


def escape_speaker(label: str) -> str:
    # SubRip cannot escape the characters of its markup.
    return vtt.escape_speaker(re.sub(r"[\[\]<>{}&]", "_", label[:70].strip()))


def format_turns(turns: Turns) -> str:
    return format_subtitles(turns, "srt", lambda speaker: f"[{webvtt.escape(speaker)}]: ")
