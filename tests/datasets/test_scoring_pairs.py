import pytest

from dercast import DercastError
from dercast.datasets.scoring_pairs import iterate_scoring_pairs

TABLE = "start,end,speaker\n0,1.5,x\n"


def load_scoring_pairs(reference, hypothesis, uem=None):
    return next(iterate_scoring_pairs(reference, {"hypothesis": hypothesis}, uem))


def format_rttm(*ids):
    return "".join(f"SPEAKER {name} 1 0 1 <NA> <NA> x <NA> <NA>\n" for name in ids)


@pytest.fixture(autouse=True)
def turns_files(write_file):
    for name in ("a", "b"):
        write_file(f"{name}.rttm", format_rttm(name))
    for name in ("vendor", "gold", "a.transcript"):
        write_file(f"{name}.csv", TABLE)
    write_file("both.rttm", format_rttm("a", "b"))


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected_id"),
    [("a.rttm", "vendor.csv", "a"), ("gold.csv", "a.rttm", "a"), ("gold.csv", "vendor.csv", "gold")],
)
def test_single_recordings_pair_with_a_note_if_an_id_is_a_file_name(
    reference, hypothesis, expected_id, caplog
):
    [pair] = load_scoring_pairs(reference, hypothesis)
    [note] = pair.notes
    assert (pair.id, len(pair.reference), len(pair.hypothesis)) == (expected_id, 1, 1)
    assert ("ids differ" in note, note in caplog.text) == (True, True)


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [("a.rttm", "b.rttm"), ("both.rttm", "vendor.csv"), ({"a": "gold.csv"}, {"b": "vendor.csv"})],
)
def test_explicit_ids_and_several_recordings_never_pair_with_another_id(reference, hypothesis):
    with pytest.raises(DercastError, match="no recording id in common"):
        load_scoring_pairs(reference, hypothesis)


@pytest.mark.parametrize("hypothesis", ["a.transcript.csv", [(0, 1, "x")]])
def test_a_known_suffix_or_a_value_without_an_id_pairs_without_a_note(hypothesis):
    [pair] = load_scoring_pairs("a.rttm", hypothesis, [(0, 1)])
    assert (pair.id, len(pair.hypothesis), pair.uem.tolist(), pair.notes) == ("a", 1, [[0, 1]], ())


def test_a_missing_side_is_in_that_recordings_notes():
    pairs = load_scoring_pairs("both.rttm", "a.rttm", {name: [(0, 1)] for name in "abc"})
    assert {pair.id: [note.partition(",")[0] for note in pair.notes] for pair in pairs} == {
        "a": [],
        "b": ["no hypothesis"],
        "c": ["no reference turns"],
    }


@pytest.mark.parametrize("sources", [("both.rttm", "partial"), ("partial", "both.rttm")])
def test_a_recordings_file_in_an_unknown_format_is_never_scored_as_silence(write_file, sources):
    write_file("partial/a.rttm", format_rttm("a"))
    write_file("partial/b.json", '{"job": {"state": "done"}}')
    with pytest.raises(DercastError, match=r"b\.json"):
        load_scoring_pairs(*sources)
