"""Gladia, version 2: a job, its result, or a callback."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor(
    (
        Layout(
            "result.transcription.utterances[]|transcription.utterances[]|payload.transcription.utterances[]"
        ),
    )
)
