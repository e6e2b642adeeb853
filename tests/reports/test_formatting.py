from hypothesis import given
from hypothesis import strategies as st

from dercast.reports.formatting import escape_control_characters, format_table, format_timestamp, wrap_text


def test_only_control_characters_are_escaped():
    assert escape_control_characters("\x1b[2Ja\nb\x9b\u202e\udcff") == r"\x1b[2Ja\nb\x9b\u202e\udcff"
    assert escape_control_characters("会議\u3000é <script> =1+1") == "会議\u3000é <script> =1+1"


def test_table_aligns_by_display_width():
    rows = [["会議", "1"], ["e\u0301", "22"], ["\U0001f469\u200d\U0001f4bb", "3"]]
    assert format_table(["id", "n"], rows, footer=[["all", "26"]]).splitlines() == [
        "id     n",
        "会議   1",
        "e\u0301     22",
        "\U0001f469\u200d\U0001f4bb     3",
        "----  --",
        "all   26",
    ]


def test_row_continues_below_a_cell_that_overflows():
    assert format_table(["id", "value"], [["a" * 85, "1"], ["b", "2"]]).splitlines() == [
        "id".ljust(75) + "value",
        "a" * 80,
        "aaaaa".ljust(79) + "1",
        "b".ljust(79) + "2",
    ]


@given(st.lists(st.text("ab会é -", max_size=40).map(lambda text: text * 4), min_size=3, max_size=3))
def test_wrapping_loses_no_character(cells):
    expected = "".join("".join(cells).split())
    assert "".join(format_table(["", "", ""], [cells], text_columns=range(3)).split()) == expected
    assert "".join(wrap_text("".join(cells)).split()) == expected


def test_timestamp_rounding_carries():
    assert list(map(format_timestamp, (0, 59.96, 3723.44))) == ["0:00.0", "1:00.0", "1:02:03.4"]
