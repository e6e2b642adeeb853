import pytest

from dercast import DercastError
from dercast.estimation.result_file import read_results

VALID_LINE = '{"format": 1, "id": "a", "hypothesis": "x", "status": "ok", "der": 0.1}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID_LINE.replace('"format": 1', '"format": 2'), "line 2: format 2 is newer"),
        (VALID_LINE.replace("0.1", "NaN"), "line 2: a value"),
        (VALID_LINE.replace("0.1", '"low"'), "line 2: a value"),
        (VALID_LINE[:30] + "\n" + VALID_LINE, "line 2: not a dercast estimate"),
        ("notes", "line 2: not a dercast estimate"),
        ("[1]\n", "line 2: not a dercast estimate"),
        ("[" * 100_000 + "\n", "line 2: not a dercast estimate"),
    ],
    ids=lambda value: value[:20],
)
def test_an_invalid_line_is_reported_with_its_number(tmp_path, text, message):
    (tmp_path / "results.jsonl").write_text(VALID_LINE + text)
    results = read_results(tmp_path / "results.jsonl")
    assert next(results).der == 0.1
    with pytest.raises(DercastError, match=message):
        next(results)
