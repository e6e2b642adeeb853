"""Soniox, whose tokens are subwords. Translated tokens are not speech."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

VENDOR = Vendor(
    (
        Layout(
            "tokens[]",
            "start_ms",
            "end_ms",
            ticks_per_second=1000,
            are_words=True,
            are_subwords=True,
            is_skipped=lambda item: (
                get_field(item, "translation_status") == "translation"
                or get_field(item, "is_final") is False
                or get_field(item, "is_audio_event") is True
                or get_field(item, "text") in ("<end>", "<fin>")
            ),
        ),
    )
)
