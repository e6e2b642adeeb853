"""Amazon Transcribe, with speaker labels or channel labels."""

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import get_field

_WORDS = Layout(
    "results.channel_labels.channels[].items[]|results.items[]",
    "start_time",
    "end_time",
    text="alternatives.0.content",
    channel="^channel_label|channel_label",
    are_words=True,
    is_punctuation=lambda item: get_field(item, "type") == "punctuation",
    channel_list="results.channel_labels.channels",
)
_SEGMENTS = "results.speaker_labels.segments[]|results.speaker_labels[].segments[]"

VENDOR = Vendor((Layout(_SEGMENTS, "start_time", "end_time", text_source=_WORDS), _WORDS))
