"""Deepgram, which numbers the speakers of each channel separately."""

from dataclasses import replace

from dercast.formats.json.layout import Layout, Vendor

_UTTERANCES = Layout("results.utterances[]", channel_list="results.channels", label_scope="channel")

VENDOR = Vendor(
    (
        _UTTERANCES,
        replace(_UTTERANCES, items="results.channels[].alternatives.0.words[]", channel="#", are_words=True),
    )
)
