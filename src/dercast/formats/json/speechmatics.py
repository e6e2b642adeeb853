"""Speechmatics' json-v2. Its speaker UU is an unidentified one."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

VENDOR = Vendor(
    (
        Layout(
            "results[]",
            "start_time",
            "end_time",
            speaker="alternatives.0.speaker",
            text="alternatives.0.content",
            are_words=True,
            is_skipped=lambda item: get_field(item, "type") == "speaker_change",
            is_punctuation=lambda item: get_field(item, "type") == "punctuation",
            label_scope="inferred",
        ),
    ),
    detect=lambda document: get_field(
        document, "results.0.alternatives.0.content|results.1.alternatives.0.content"
    ),
)
