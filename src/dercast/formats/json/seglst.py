"""SegLST, the format of MeetEval and CHiME."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

VENDOR = Vendor(
    (Layout("[]", "start_time", "end_time", text="words", recording="session_id", keeps_placeholders=True),),
    detect=lambda document: get_field(document, "session_id|0.session_id") is not None,
)
