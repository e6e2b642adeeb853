import gc
import json

import pytest

from dercast import DercastError, Turns
from dercast.datasets.discovery import find_recordings
from dercast.datasets.sources import ManifestTurns, ReadOptions, TurnsIndex, UemIndex, match_sources


def format_rttm(*ids):
    return "".join(f"SPEAKER {name} 1 0 1 <NA> <NA> of-{name} <NA> <NA>\n" for name in ids)


def get_speakers(source, recordings):
    """Return each recording's speakers, or its error, or None."""
    turns_by_id = {recording.id: source.get_match(recording).turns for recording in recordings.values()}
    return {name: getattr(turns, "speakers", turns) for name, turns in turns_by_id.items()}


def match_speakers(audio, source):
    recordings, index = find_recordings(audio), TurnsIndex(source)
    match_sources(recordings, [index])
    return get_speakers(index, recordings)


def match_manifest_speakers(manifest):
    recordings = find_recordings(manifest)
    return get_speakers(ManifestTurns(recordings, ReadOptions()), recordings)


def test_missing_empty_and_corrupt_hypotheses_are_distinguished(write_file):
    write_file("out/a.rttm", format_rttm("a"))
    write_file("out/empty.rttm")
    write_file("out/damaged.rttm", "SPEAKER damaged 1 soon 1 <NA> <NA> x\n")
    speakers = match_speakers(["a.wav", "empty.wav", "missing.wav", "damaged.wav"], "out")
    assert "damaged.rttm, line 1" in str(speakers.pop("damaged"))
    assert speakers == {"a": ("of-a",), "empty": (), "missing": None}


def test_a_hypothesis_that_may_be_in_a_corrupt_file_is_not_reported_as_missing(write_file):
    write_file("out/part1.rttm", format_rttm("a"))
    write_file("out/part2.rttm", format_rttm("b") + "SPEAKER c 1 soon 1 <NA> <NA> x\n")
    assert "part2.rttm, line 2" in str(match_speakers(["a.wav", "b.wav"], "out")["b"])


def test_one_recording_pairs_with_one_entry_and_not_with_two(write_file):
    assert match_speakers("a.wav", write_file("one.rttm", format_rttm("other"))) == {"a": ("of-other",)}
    with pytest.raises(DercastError, match=r"two\.rttm: .* has x, y, and the audio has a;"):
        match_speakers("a.wav", write_file("two.rttm", format_rttm("x", "y")))
    with pytest.raises(DercastError, match="no id matches"):
        match_speakers(["a.wav", "b.wav"], "one.rttm")


@pytest.mark.parametrize(
    ("source", "differing_id"),
    [("a.rttm", None), ("b.rttm", "b"), ([(0, 1, "x")], None), ({"b": [(0, 1, "x")]}, "b")],
)
def test_an_id_differs_only_if_the_hypothesis_has_one(write_file, source, differing_id):
    for name in "ab":
        write_file(f"{name}.rttm", format_rttm(name))
    recordings, index = find_recordings("a.wav"), TurnsIndex(source)
    match_sources(recordings, [index])
    assert index.get_match(recordings["a"]).differing_id == differing_id


@pytest.mark.parametrize("monday_text", [format_rttm("a"), "SPEAKER a 1 soon 1 <NA> <NA> x\n"])
def test_equal_stems_in_two_hypothesis_directories_are_an_error(write_file, monday_text):
    write_file("out/monday/a.rttm", monday_text)
    write_file("out/tuesday/a.rttm", format_rttm("a"))
    with pytest.raises(DercastError, match=r"(?=.*monday)(?=.*tuesday)"):
        TurnsIndex("out")


def test_a_directorys_single_recording_files_are_not_kept_in_memory(write_file):
    def count_turns():
        gc.collect()
        return sum(type(value) is Turns for value in gc.get_objects())

    for name in "abcde":
        write_file(f"out/{name}.rttm", format_rttm(name))
    write_file("out/f.rttm", format_rttm("x", "y"))
    initial_count = count_turns()
    index = TurnsIndex("out")
    assert (count_turns() - initial_count, len(index.get_ids())) == (2, 7)
    assert match_speakers(["e.wav", "x.wav", "y.wav"], "out") == {name: (f"of-{name}",) for name in "exy"}


def test_a_rows_file_pairs_with_any_id_except_another_rows(write_file):
    write_file("a.rttm", format_rttm("a"))
    write_file("x.rttm", format_rttm("x"))
    manifest = write_file("m.csv", "audio,hypothesis\na.wav,x.rttm\nb.wav,a.rttm\n")
    assert match_manifest_speakers(manifest) == {"a": ("of-x",), "b": None}


def test_rows_with_equal_stems_never_share_one_entry(write_file):
    for name in ("all.rttm", "mon/a.rttm", "tue/a.rttm"):
        write_file(name, format_rttm("a"))
    separate = write_file("m.csv", "id,audio,rttm\n1,mon/a.wav,mon/a.rttm\n2,tue/a.wav,tue/a.rttm\n")
    assert match_manifest_speakers(separate) == {"1": ("of-a",), "2": ("of-a",)}
    shared = write_file("m.csv", "id,audio,rttm\n1,mon/a.wav,all.rttm\n2,tue/a.wav,all.rttm\n")
    assert [error.code for error in match_manifest_speakers(shared).values()] == ["duplicate_id"] * 2


def test_a_manifests_rows_may_share_files_and_narrow_the_uem(write_file):
    write_file("all.rttm", format_rttm("a", "b"))
    rows = [
        {"audio_filepath": f"{name}.wav", "rttm_filepath": "all.rttm", "offset": 5, "duration": 10}
        for name in "abc"
    ]
    manifest = write_file("m.jsonl", "\n".join(map(json.dumps, rows)))
    assert match_manifest_speakers(manifest) == {"a": ("of-a",), "b": ("of-b",), "c": None}
    recordings = find_recordings(manifest)
    index = UemIndex(write_file("all.uem", "a 1 0 8\nb 1 0 99\n"), recordings)
    assert [index.get_regions(recordings[name]).tolist() for name in "ab"] == [[[5, 8]], [[5, 15]]]
    with pytest.raises(DercastError, match="no region for recording 'c'"):
        index.get_regions(recordings["c"])


def test_a_recordings_file_in_an_unknown_format_is_its_error_and_not_a_missing_hypothesis(write_file):
    write_file("out/a.rttm", format_rttm("a"))
    for name in ("b", "settings"):
        write_file(f"out/{name}.json", '{"job": {"state": "done"}}')
    speakers = match_speakers(["a.wav", "b.wav", "c.wav"], "out")
    assert speakers.pop("b").code == match_speakers("b.wav", "out")["b"].code == "unknown_format"
    assert speakers == {"a": ("of-a",), "c": None}
