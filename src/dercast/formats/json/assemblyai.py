"""AssemblyAI."""

from statistics import median

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import SCHEMA_ERRORS, Json, get_field


def _is_assemblyai(document: Json) -> bool:
    """Whether this is a whole response, or a part whose integer times are too far apart to be seconds."""
    if get_field(document, "audio_url") is not None:
        return True
    is_utterance_list = get_field(document, "0.words") is not None and get_field(document, "0.confidence")
    utterances = document if is_utterance_list else get_field(document, "utterances")
    try:
        items = utterances or get_field(document, "words")
        times = [(float(item["start"]), float(item["end"])) for item in items if item["start"] is not None]
        median_duration = median(end - start for start, end in times)
        return all(end.is_integer() for _, end in times) and median_duration >= (300 if utterances else 40)
    except (*SCHEMA_ERRORS, ValueError):
        return False


VENDOR = Vendor(
    (
        Layout("utterances[]|[]", ticks_per_second=1000),
        Layout("words[]", ticks_per_second=1000, are_words=True),
    ),
    detect=_is_assemblyai,
)
