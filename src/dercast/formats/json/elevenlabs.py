"""ElevenLabs Scribe."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

VENDOR = Vendor(
    (
        Layout(
            "transcripts[].words[]|words[]",
            channel="^channel_index|#",
            are_words=True,
            is_skipped=lambda item: get_field(item, "type") in ("spacing", "audio_event"),
            channel_list="transcripts",
            label_scope="inferred",
        ),
    ),
    detect=lambda document: get_field(document, "transcripts|words.0.type|words.0.speaker_id") is not None,
)
