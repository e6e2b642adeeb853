"""The result of correcting one recording, and its JSON form."""

from dataclasses import asdict, dataclass
from typing import Any

from dercast.core.display import Displayable
from dercast.correction.planning import Change
from dercast.estimation.results import Status

FORMAT = 1


@dataclass(frozen=True)
class Correction(Displayable):
    """The changes made to one recording's hypothesis. `status`, `message` and `code` are as in `Estimate`."""

    id: str
    hypothesis: str | None
    """The path of the file that was read."""
    status: Status
    changes: tuple[Change, ...] = ()
    output: str | None = None
    """The path of the file that was written, if any."""
    notes: tuple[str, ...] = ()
    message: str | None = None
    code: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "changes": [change._asdict() for change in self.changes]}

    def _get_summary(self) -> dict[str, Any]:
        return {"id": self.id, "status": self.status, "changes": len(self.changes), "message": self.message}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [change._asdict() for change in self.changes]

    def _get_table_columns(self) -> tuple[str, ...]:
        return Change._fields
