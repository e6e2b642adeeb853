"""Writing corrected turns back into the file that they were read from, leaving the rest of it unchanged.

To support a format, subclass `base.Rewriter` and list it in `document._REWRITERS`.
"""

from dercast.formats.rewriting.document import Document, SourceRecording, open_document

__all__ = ["Document", "SourceRecording", "open_document"]
