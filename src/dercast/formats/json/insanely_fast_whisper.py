"""insanely-fast-whisper. Whisper may leave the end of the last chunk null."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor((Layout("speakers[]|chunks[]|[]", "timestamp.0", "timestamp.1", is_end_optional=True),))
