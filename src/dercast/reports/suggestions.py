"""Text for suggested speakers and faults, which the terminal and the page share."""

from dercast.estimation.results import Estimate, TurnWithRisk
from dercast.reports.formatting import format_percent, pluralize


def format_suggestion(turn: TurnWithRisk) -> str | None:
    if turn.suggested_speaker is None:
        return None
    return f"{turn.suggested_speaker} ({format_percent(turn.suggestion_probability, 0)})"


def describe_faults(estimate: Estimate, max_change_count: int) -> list[str]:
    """Describe the faults of labels and the longest changes of speaker. An offset has a note of its own."""
    faults = [fault for fault in estimate.faults or () if fault.kind != "offset"]
    changes = [fault for fault in faults if fault.kind == "speaker_change"]
    changes.sort(key=lambda fault: (fault.start or 0) - (fault.end or 0))
    shown = [*(fault for fault in faults if fault.kind != "speaker_change"), *changes[:max_change_count]]
    descriptions = [f"{fault.message} ({format_percent(fault.probability, 0)})" for fault in shown]
    if omitted_count := len(faults) - len(shown):
        noun = "more change" if max_change_count else "change"
        descriptions.append(f"{pluralize(omitted_count, noun)} of speaker inside a turn")
    return descriptions
