import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast.datasets.matching import format_id_list, match_ids


@pytest.mark.parametrize(
    ("recording_ids", "source_ids", "expected"),
    [
        (
            ["my call", "cafe\u0301"],
            ["my_call", "caf\u00e9"],
            {"my call": "my_call", "cafe\u0301": "caf\u00e9"},
        ),
        (["a b", "a_b"], ["a_b"], {"a_b": "a_b"}),
        (["x", "y"], ["x.cc", "x.transcript", "y.WAV"], {"x": "x.transcript", "y": "y.WAV"}),
        (["x"], ["x", "x.transcript"], {"x": "x"}),
        (["x", "x.transcript"], ["x.transcript"], {"x.transcript": "x.transcript"}),
        (["john", "call"], ["john.smith", "call.2", "CALL"], {}),
    ],
)
def test_ids_match_by_spelling_and_known_suffixes(recording_ids, source_ids, expected):
    assert match_ids(recording_ids, source_ids) == expected


def test_differing_ids_pair_only_on_request_and_only_one_with_one():
    assert match_ids(["a"], ["b"]) == {}
    assert match_ids(["a"], ["b"], pair_single=True) == {"a": "b"}
    assert (
        match_ids(["a"], ["b", "c"], pair_single=True) == match_ids(["a", "c"], ["b"], pair_single=True) == {}
    )


IDS = st.sets(st.lists(st.sampled_from(["a", " ", "_", ".cc"]), min_size=1, max_size=3).map("".join))


@given(IDS, IDS)
def test_no_source_id_is_matched_twice_and_identical_ids_always_match(recording_ids, source_ids):
    matches = match_ids(recording_ids, source_ids)
    assert len(set(matches.values())) == len(matches)
    assert all(matches[shared_id] == shared_id for shared_id in recording_ids & source_ids)


def test_an_id_list_is_truncated_and_escaped():
    assert format_id_list(["c", "\x1b[2J", "b"], max_count=2) == "'\\x1b[2J', b and 1 more"
