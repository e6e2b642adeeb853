"""WhisperX, and the tools that write Whisper's segments with a speaker."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor(
    (Layout("segments[]", duration="duration"), Layout("word_segments[]|segments[].words[]", are_words=True)),
    is_generic=True,
)
