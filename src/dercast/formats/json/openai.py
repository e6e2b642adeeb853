"""OpenAI's diarized_json."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor((Layout("segments[]"),), is_generic=True)
