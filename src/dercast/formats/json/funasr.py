"""FunASR with a speaker model: a result for each input."""

from dataclasses import replace

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import Json, get_field, get_records
from dercast.formats.transcript import Transcript

_SENTENCES = Layout("[].sentence_info[]", text="text|sentence", ticks_per_second=1000)


def _is_funasr(document: Json) -> bool:
    is_silence = get_field(document, "0.sentence_info") == [] and not get_field(document, "0.text")
    return is_silence or _SENTENCES.matches(document)


def _parse_results(document: Json) -> Transcript:
    # The key of a single result is random if the input was an array, so the file name is the better id.
    return replace(_SENTENCES, recording="^key" if len(get_records(document)) > 1 else "").parse(document)


VENDOR = Vendor(detect=_is_funasr, parse=_parse_results)
