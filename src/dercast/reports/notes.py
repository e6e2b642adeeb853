"""Deduplication of the notes on many results."""

from collections.abc import Iterable

from dercast.reports.formatting import pluralize

MAX_DISTINCT_NOTES = 10


class NoteCollector:
    """Counts the results that share each note, and keeps the first `max_count` distinct notes."""

    def __init__(self, max_count: float = MAX_DISTINCT_NOTES) -> None:
        self._max_count = max_count
        self._first_name_and_count: dict[str, tuple[str, int]] = {}
        self._result_count = self._omitted_count = 0

    def add(self, result_name: str, notes: Iterable[str]) -> None:
        self._result_count += 1
        for note in dict.fromkeys(notes):
            if note in self._first_name_and_count or len(self._first_name_and_count) < self._max_count:
                first_name, count = self._first_name_and_count.get(note, (result_name, 0))
                self._first_name_and_count[note] = first_name, count + 1
            else:
                self._omitted_count += 1

    def format_notes(self) -> list[str]:
        """Return a sentence for each note, which names its results unless all have it."""
        sentences = []
        for note, (first_name, count) in self._first_name_and_count.items():
            names = first_name if count == 1 else f"{first_name} and {count - 1:,} more"
            sentences.append(f"Note: {note}" if count == self._result_count else f"Note on {names}: {note}")
        if self._omitted_count:
            sentences.append(f"{pluralize(self._omitted_count, 'more note')}; --csv and --json list all.")
        return sentences
