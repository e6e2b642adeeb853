"""Turns or words that scripts write with the usual field names."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

_TURNS = "utterances[]|segments[]|turns[]|lines[]|[]"

VENDOR = Vendor(
    (
        Layout(_TURNS, "start|start_time", "end|end_time", "duration"),
        Layout(_TURNS, "start_ms", "end_ms", "duration_ms", ticks_per_second=1000),
        Layout("words[]", are_words=True),
    ),
    # dercast's results have turns too, but they are not hypotheses.
    detect=lambda document: get_field(document, "format|0.format") not in (1, 2),
    is_generic=True,
)
