"""The scores of several hypotheses against one reference."""

from collections.abc import Iterator, Mapping
from typing import Any

from dercast.core.display import Plottable
from dercast.scoring.results import FORMAT, Scores


class ScoreTable(Mapping[str, Scores], Plottable):
    """Each hypothesis's `Scores` by name, in input order. `compare` accepts it."""

    def __init__(self, scores_by_name: Mapping[str, Scores]) -> None:
        self._scores_by_name = dict(scores_by_name)

    def __getitem__(self, name: str) -> Scores:
        return self._scores_by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores_by_name)

    def __len__(self) -> int:
        return len(self._scores_by_name)

    def to_dict(self) -> dict[str, Any]:
        hypotheses = [{"hypothesis": name, **scores.to_dict()} for name, scores in self.items()]
        return {"format": FORMAT, "hypotheses": hypotheses}

    def _get_summary(self) -> dict[str, Any]:
        return {"der": {name: scores.der for name, scores in self.items()}}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [
            {"hypothesis": name, **row} for name, scores in self.items() for row in scores._get_table_rows()
        ]
