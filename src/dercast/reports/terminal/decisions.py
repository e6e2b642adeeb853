"""The routing decisions of `estimate` as terminal text."""

from dercast.estimation.results import RoutingDecision
from dercast.reports.formatting import wrap_text

_MAX_LINES = 20


class DecisionCollector:
    """Counts the decisions, and keeps only the lines that are printed."""

    def __init__(self) -> None:
        self._count = self._escalated_count = 0
        self._lines: list[str] = []
        self._last_decision: RoutingDecision | None = None

    def add(self, name: str, decision: RoutingDecision | None) -> None:
        if decision is None:
            return
        self._count += 1
        self._escalated_count += decision.escalate
        self._last_decision = decision
        if decision.escalate and len(self._lines) < _MAX_LINES:
            self._lines.append(wrap_text(f"{name}: {decision.reason}", "- "))

    def format_decisions(self) -> str:
        if (decision := self._last_decision) is None:
            return ""
        if self._count == 1:
            return wrap_text(f"Decision: {'escalate' if decision.escalate else 'keep'} ({decision.reason})")
        lines = [f"Escalate {self._escalated_count:,} of {self._count:,}{':' if self._lines else '.'}"]
        omitted_count = self._escalated_count - len(self._lines)
        footer = [f"- and {omitted_count:,} more; --csv lists all"] if omitted_count else []
        return "\n".join([*lines, *self._lines, *footer])
