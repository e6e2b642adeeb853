"""pyannote.audio 4 and pyannoteAI. The exclusive diarization has no overlap, so it is the second choice."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor(
    (Layout("diarization[]|output.diarization[]|exclusive_diarization[]|output.exclusive_diarization[]"),)
)
