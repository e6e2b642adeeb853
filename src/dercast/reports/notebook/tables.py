"""A result's `repr` and its flat table."""

import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from dercast.core.display import Displayable
from dercast.core.optional import import_optional

if TYPE_CHECKING:
    from pandas import DataFrame

_SHORT_REPR = reprlib.Repr(maxstring=80, maxdict=4)


def get_type_name(result: Displayable) -> str:
    """Return the class name without the prefix of an internal subclass."""
    return type(result).__name__.removeprefix("Saved").removeprefix("Routed")


def get_summary(result: Displayable) -> dict[str, Any]:
    return {name: value for name, value in result._get_summary().items() if value is not None}


def format_repr(result: Displayable) -> str:
    fields = (f"{name}={_SHORT_REPR.repr(_round_floats(item))}" for name, item in get_summary(result).items())
    return f"{get_type_name(result)}({', '.join(fields)})"


def _round_floats(value: Any) -> Any:
    match value:
        case float():
            return round(float(value), 4)
        case tuple():
            return tuple(map(_round_floats, value))
        case Mapping():
            return {key: _round_floats(item) for key, item in value.items()}
    return value


def flatten_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Split each interval into the columns `_low` and `_high`, and a metric into its value and interval."""
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if name.endswith("interval"):
            cells[f"{name}_low"], cells[f"{name}_high"] = value or (None, None)
        elif isinstance(value, Mapping) and value.keys() == {"value", "interval"}:
            cells |= flatten_row({name: value["value"], f"{name}_interval": value["interval"]})
        else:
            cells[name] = value
    return cells


def build_dataframe(result: Displayable) -> DataFrame:
    pandas = import_optional("pandas", "to_dataframe()")
    rows = list(map(flatten_row, result._get_table_rows()))
    frame: DataFrame = (
        pandas.DataFrame(rows) if rows else pandas.DataFrame(columns=result._get_table_columns())
    )
    return frame
