"""Google Cloud Speech-to-Text, versions 1 and 2."""

from dercast.formats.errors import ParseError, annotate_error_location, truncate_repr
from dercast.formats.ids import get_ids_from_paths
from dercast.formats.json.layout import Vendor
from dercast.formats.json.values import Json, get_field, iterate_objects
from dercast.formats.segments import Segment, has_speakers, label_by_channel, parse_segment, parse_time
from dercast.formats.transcript import Transcript


def _get_response(document: Json) -> Json:
    return get_field(document, "response") or document


def _is_google(document: Json) -> bool:
    response = _get_response(document)
    results = get_field(response, "results")
    if not results:  # the response to silence has only the billed time
        return get_field(response, "totalBilledTime|metadata.totalBilledDuration") is not None
    if not isinstance(results, dict | list):
        return False
    if isinstance(results, dict):
        return any(
            get_field(result, "inlineResult|transcript.results|cloudStorageResult")
            for result in results.values()
        )
    words = [word for result in results for word in get_field(result, "alternatives.0.words") or ()]
    if words:
        return any(get_field(word, "word") is not None for word in words)
    known_keys = {"alternatives", "resultendtime", "resultendoffset", "languagecode", "channeltag"}
    known_keys |= {"transcript", "confidence", "words", "seconds", "nanos"}
    return get_field(results, "0.alternatives|0.resultEndTime|0.resultEndOffset") is not None and all(
        node.keys() <= known_keys for node, _ in iterate_objects(results)
    )


def _parse_response(document: Json) -> Transcript:
    """A batch response has a result for each audio file; any other response is one recording."""
    response = _get_response(document)
    results = response.get("results") or []
    recordings: dict[str | None, list[Segment]] = {}
    if not isinstance(results, dict):
        recordings[None] = _parse_results(results)
    else:
        for uri, recording_id in get_ids_from_paths(results).items():
            transcript = get_field(results[uri], "inlineResult.transcript|transcript")
            if transcript is None or recording_id in recordings:
                raise ParseError(
                    f"no inline transcript for {truncate_repr(uri)}; pass that recording's result file"
                )
            recordings[recording_id if len(results) > 1 else None] = _parse_results(
                transcript.get("results", [])
            )
    return Transcript(recordings, is_unit_stated=True, are_words=True)


def _parse_results(results: Json) -> list[Segment]:
    word_lists = [
        [
            _parse_word(word, result, f"result {result_number}, word {word_number}")
            for word_number, word in enumerate(get_field(result, "alternatives.0.words") or (), 1)
        ]
        for result_number, result in enumerate(results, 1)
    ]
    word_lists = [words for words in word_lists if words]
    has_text = any(get_field(result, "alternatives.0.transcript") for result in results)
    if (has_text or word_lists) and not any(word.end for words in word_lists for word in words):
        message = "no word has times, so diarization was off; turn it on, with word time offsets"
        raise ParseError(message, code="no_speakers")
    # With diarization, version 1 ends with a result that repeats every word, now with its speaker.
    words_by_channel: dict[str | None, list[Segment]] = {}
    for words in word_lists:
        earlier_words = words_by_channel.setdefault(words[0].channel, [])
        if earlier_words and has_speakers(words) and words[0].start <= earlier_words[0].start:
            earlier_words.clear()
        earlier_words += words
    if word_lists and has_speakers(word_lists[-1]) and word_lists[-1][0].channel is None:
        return words_by_channel[None]
    all_words = [word for words in words_by_channel.values() for word in words]
    return label_by_channel(all_words, are_labels_per_channel=True)


def _parse_word(word: Json, result: Json, location: str) -> Segment:
    # Protocol buffers omit zeros, and a speaker or channel tag of zero means none.
    with annotate_error_location(location):
        return parse_segment(
            _parse_duration(get_field(word, "startTime|startOffset")),
            _parse_duration(get_field(word, "endTime|endOffset")),
            word.get("speakerlabel") or word.get("speakertag") or None,
            word.get("word"),
            channel=result.get("channeltag") or None,
            location=location,
            source=word.source,
        )


def _parse_duration(value: Json) -> object:
    if isinstance(value, dict):
        return parse_time(value.get("seconds", 0), "time") + value.get("nanos", 0) / 1e9
    return value.removesuffix("s") if isinstance(value, str) else value or 0


VENDOR = Vendor(detect=_is_google, parse=_parse_response)
