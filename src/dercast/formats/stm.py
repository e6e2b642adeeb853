"""STM: `id channel speaker start end [<tags>] text`, one line for each segment."""

from dercast.formats.errors import ParseError
from dercast.formats.input_file import InputFile
from dercast.formats.nist import iterate_fields
from dercast.formats.segments import Segment, parse_segment
from dercast.formats.transcript import Transcript


def parse_turns(file: InputFile) -> Transcript:
    recordings: dict[str | None, list[Segment]] = {}
    for line_number, fields in iterate_fields(file.text.split("\n")):
        location = f"line {line_number}"
        if len(fields) < 5:
            message = f"only {len(fields)} fields; an STM line is 'id channel speaker start end text'"
            raise ParseError(message, location)
        recording_id, _, speaker, start, end, *words = fields
        if words and words[0].startswith("<") and words[0].endswith(">") and words[0] != "<unk>":
            del words[0]
        text = " ".join(words)
        segment = parse_segment(start, end, speaker, text, location=location, source=line_number)
        segments = recordings.setdefault(recording_id, [])
        if speaker.lower() in ("inter_segment_gap", "intersegment_gap"):
            continue
        is_excluded = speaker.lower() == "excluded_region" or text.lower() == "ignore_time_segment_in_scoring"
        segments.append(segment._replace(speaker=None, text=None) if is_excluded else segment)
    return Transcript(recordings)
