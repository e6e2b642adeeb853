import pickle
import sys

import pytest

from dercast import DercastError
from dercast.utils.output_files import OutputExistsError


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`max_risk` must be in [0, 1], got 3", "--max-risk must be in [0, 1], got 3"),
        ("pass `time_unit='ms'` or `overwrite=True`", "pass --time-unit ms or --overwrite"),
        (
            "`from_='a b.dercast'`, `jobs=2`, `features=False`",
            "--from 'a b.dercast', --jobs 2, --no-features",
        ),
        ("run `dercast models --fetch`", "run `dercast models --fetch`"),
    ],
)
def test_parameters_are_spelled_as_options(message, expected):
    assert (str(DercastError(message)), DercastError(message).cli_message) == (message, expected)


@pytest.mark.parametrize(
    "error",
    [DercastError("x", code="invalid_audio", parameter="channel", value=3), OutputExistsError("a.csv")],
)
def test_pickling_keeps_the_type_and_every_attribute(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_an_unpicklable_value_becomes_its_repr():
    assert pickle.loads(pickle.dumps(DercastError("x", value=sys.stdout))).value == repr(sys.stdout)
