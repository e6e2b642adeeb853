"""The exception for invalid input. Any other exception from dercast is a bug."""

import os
import re
from typing import Any, Self

_PARAMETER_PATTERN = r"`([a-z][a-z0-9_]*)(?:=([^`]*))?`"


class DercastError(Exception):
    """Input that dercast cannot use.

    Args:
        message: One line with the file, the cause and the remedy. A parameter is written in backticks by
            its Python name, alone or with a value: `max_risk`, `time_unit='ms'`.
        code: A stable identifier of the kind of error, such as "invalid_audio".
        parameter: The Python name of the parameter at fault.
        value: The value that was passed for `parameter`.
    """

    code = "invalid_input"

    def __init__(
        self, message: str, *, code: str | None = None, parameter: str | None = None, value: object = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.parameter = parameter
        self.value = value

    @property
    def cli_message(self) -> str:
        """The message with parameters spelled as command-line options."""
        return format_cli_message(str(self))

    def with_message(self, message: str) -> Self:
        """Return a copy with another message and no traceback."""
        error = type(self).__new__(type(self), message)
        vars(error).update(vars(self))
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without calling `__init__`. A `value` such as an open file is reduced to its `repr`."""
        is_plain = isinstance(self.value, str | int | float | os.PathLike | None)
        state = vars(self) | {"value": self.value if is_plain else repr(self.value)}
        return _restore_error, (type(self), self.args), state


def format_cli_message(message: str) -> str:
    """Spell each `max_risk`, `time_unit='ms'` or `overwrite=True` in `message` as its option."""
    return re.sub(_PARAMETER_PATTERN, _format_option, message)


def _format_option(match: re.Match[str]) -> str:
    import shlex  # Here, because every command imports this module.

    parameter, value = match.groups()
    option = parameter.rstrip("_").replace("_", "-")  # `from_` is --from.
    if value in (None, "True"):
        return f"--{option}"
    if value == "False":
        return f"--no-{option}"
    return f"--{option} {shlex.quote(value[1:-1]) if value.startswith(("'", '"')) else value}"


def _restore_error(error_type: type[DercastError], args: tuple[object, ...]) -> DercastError:
    return error_type.__new__(error_type, *args)
