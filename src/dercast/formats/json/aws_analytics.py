"""Amazon Transcribe Call Analytics and Amazon Connect Contact Lens."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor(
    (
        Layout(
            "Transcript[]",
            "BeginOffsetMillis",
            "EndOffsetMillis",
            speaker="ParticipantId|ParticipantRole",
            text="Content",
            ticks_per_second=1000,
        ),
    )
)
