"""Rev AI, and Rev's human transcripts."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

VENDOR = Vendor(
    (
        Layout(
            "monologues[].elements[]",
            "ts|timestamp",
            "end_ts|end_timestamp",
            speaker="^speaker",
            text="value",
            are_words=True,
            is_punctuation=lambda item: get_field(item, "type") == "punct",
        ),
    )
)
