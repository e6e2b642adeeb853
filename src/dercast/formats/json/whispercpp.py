"""whisper.cpp with --diarize. Its speaker ? is an undecided one."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor((Layout("transcription[]", "offsets.from", "offsets.to", ticks_per_second=1000),))
