"""Correcting a hypothesis: edits, the rule that chooses them, and writing them in the input's format."""

from collections.abc import Iterable

from dercast.correction.edits import Edit, apply_edits
from dercast.formats.rewriting import SourceRecording


def rewrite(source: SourceRecording, edits: Iterable[Edit]) -> bytes:
    """Return the content of the source's file with `edits` applied. Its other recordings are unchanged."""
    return source.document.rewrite({source: apply_edits(source.turns, edits, source.words)})
