"""IBM Watson Speech to Text, which labels each word's times apart from its text."""

from dercast.formats.json.layout import Layout, Vendor

_WORDS = Layout("results[].alternatives.0.timestamps[]", start="1", end="2", text="0", are_words=True)

VENDOR = Vendor((Layout("speaker_labels[]", "from", "to", are_words=True, text_source=_WORDS), _WORDS))
