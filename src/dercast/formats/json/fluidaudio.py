"""FluidAudio's command-line output."""

from dercast.formats.json.layout import Layout, Vendor

VENDOR = Vendor((Layout("segments[]|[]", "startTimeSeconds", "endTimeSeconds", ticks_per_second=1),))
