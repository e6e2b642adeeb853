"""The base class that displays a result in a REPL or a notebook. `reports` is imported only to render."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Displayable:
    """A result with a short `repr`, an HTML view and a table."""

    def __init_subclass__(cls) -> None:
        # `dataclass` generates a `__repr__` with every field, unless the class itself has one.
        cls.__repr__ = Displayable.__repr__  # type: ignore[method-assign]

    def _get_summary(self) -> dict[str, Any]:
        """Return the few values that `repr` shows. Those that are None are omitted."""
        raise NotImplementedError

    def _get_table_rows(self) -> list[dict[str, Any]]:
        """Return the rows of `to_dataframe`, in their JSON form."""
        raise NotImplementedError

    def _get_table_columns(self) -> tuple[str, ...]:
        """Return the columns that the table has even if it has no rows."""
        return ()

    def __repr__(self) -> str:
        from dercast.reports.notebook.tables import format_repr

        return format_repr(self)

    def _repr_html_(self) -> str:
        from dercast.reports.notebook.html import render_html

        return render_html(self)

    def to_dataframe(self) -> DataFrame:
        """Return a pandas DataFrame with a row for each turn, recording or hypothesis of this result."""
        from dercast.reports.notebook.tables import build_dataframe

        return build_dataframe(self)


class Plottable(Displayable):
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw one recording's timeline, or the DER of several, on `ax` or on a new pyplot figure."""
        from dercast.reports.notebook.plot import plot_result

        return plot_result(self, ax)
