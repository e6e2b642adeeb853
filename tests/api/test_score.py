"""`score` and `compare`, through the CLI and Python."""

import csv
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from dercast import DercastError, Turns, compare, score
from dercast.formats.rttm import format_rttm

REFERENCE = [(0, 4, "A"), (4, 8, "B")]
HYPOTHESIS = [(0, 3, "x"), (3, 7, "y"), (8, 9, "x")]


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_text(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def write_rttm(name, **recordings):
    return write_text(name, format_rttm({key: Turns.from_tuples(turns) for key, turns in recordings.items()}))


@pytest.fixture
def pair():
    return write_rttm("ref.rttm", call=REFERENCE), write_rttm("hyp.rttm", call=HYPOTHESIS)


def test_json_carries_the_protocol_and_the_mapping(cli, pair):
    status, out, err = cli("score", *pair, "--json")
    result = json.loads(out)
    assert (status, err) == (0, "")
    assert {"tool", "version", "region", "collar", "overlap", "boundaries", "mapping"} <= set(
        result["protocol"]
    )
    assert result["recordings"][0]["mapping"] == {"x": "A", "y": "B"}
    assert (result["overall"]["der"], result["overall"]["jer"]) == (0.375, pytest.approx(0.4))


def test_explain_shows_the_breakdown(cli, pair):
    lines = [" ".join(line.split()) for line in cli("score", *pair, "--explain")[1].splitlines()]
    assert {"0 3 A x correct", "3 4 A y confused", "7 8 B missed", "8 9 x false alarm"} < set(lines)
    assert "= 3 / 8 = 37.5%" in lines
    assert any(line.startswith("Runner-up") and line.endswith("6 s of confusion") for line in lines)


def test_missing_and_extra_hypotheses_are_named(cli):
    files = (
        write_rttm("ref.rttm", call=REFERENCE, lost=REFERENCE),
        write_rttm("hyp.rttm", call=HYPOTHESIS, extra=HYPOTHESIS),
    )
    _, out, err = cli("score", *files, "--json")
    assert {row["id"]: row["der"] for row in json.loads(out)["recordings"]} == {"call": 0.375, "lost": 1}
    assert "no reference: extra" in err
    assert "lost: no hypothesis" in err


def test_no_id_in_common_shows_both_sides(cli, pair):
    status, _, err = cli("score", pair[0], write_rttm("other.rttm", call_16k=HYPOTHESIS))
    assert status == 1
    assert "ref.rttm has call and other.rttm has call_16k" in err


def test_an_empty_hypothesis_has_no_speech_whatever_its_name(pair):
    assert score(pair[0], write_text("nothing.rttm", "")).miss == 8


def test_the_uem_decides_which_recordings_are_scored(pair):
    hypothesis = write_rttm("hyp.rttm", call=HYPOTHESIS, quiet=[(2, 4, "x")], extra=HYPOTHESIS)
    result = score(pair[0], hypothesis, uem=write_text("all.uem", "call 1 0 10\nquiet 1 0 10\n"))
    assert [(row.id, row.false_alarm) for row in result.recordings] == [("call", 1), ("quiet", 2)]
    assert score(write_text("empty.rttm", ""), hypothesis, uem="all.uem").false_alarm == 10
    with pytest.raises(DercastError, match=r"other\.uem has no region for recording call"):
        score(*pair, uem=write_text("other.uem", "meeting 1 0 10\n"))


def test_an_accent_pairs_however_it_is_encoded():
    decomposed = "re\u0301union"
    assert (
        score({"r\u00e9union": REFERENCE}, {decomposed: HYPOTHESIS}, uem={decomposed: [(0, 10)]}).der == 0.375
    )


def test_an_id_with_a_space_matches_its_rttm_spelling():
    hypothesis, uem = write_rttm("hyp.rttm", my_call=HYPOTHESIS), write_text("all.uem", "my_call 1 0 10")
    assert score({"my call": REFERENCE}, hypothesis, uem=uem)["my call"].der == 0.375


def test_lists_and_annotations_pair_with_a_named_recording(pair):
    tracks = [(SimpleNamespace(start=a, end=b), "_", name) for a, b, name in HYPOTHESIS]
    annotation = SimpleNamespace(uri="call", itertracks=lambda yield_label: tracks)
    assert score(*pair) == score(pair[0], HYPOTHESIS) == score(REFERENCE, annotation)


def test_csv_and_terminal_keep_ids_as_text(cli):
    name = "=1+1\x1b[2J"
    files = (
        write_rttm("ref.rttm", **{name: REFERENCE}),
        write_rttm("hyp.rttm", **{name: HYPOTHESIS, "\x1b[1m": HYPOTHESIS}),
    )
    _, out, err = cli("score", *files, "--explain", "--csv", "table.csv", "--collar", "0.5")
    assert "\x1b" not in out + err
    row, overall = csv.DictReader(Path("table.csv").read_text(encoding="utf-8-sig").splitlines())
    assert row["id"].startswith("'=")
    assert (overall["id"], overall["total"], overall["collar"]) == ("overall", "6.0", "0.5")


def test_a_long_table_shows_the_worst_and_aggregates_all(cli):
    reference = write_rttm("ref.rttm", **{f"r{n}": [(0, 100, "A")] for n in range(600)})
    out = cli(
        "score", reference, write_rttm("hyp.rttm", **{f"r{n}": [(n / 10, 100, "x")] for n in range(600)})
    )[1]
    assert "r599" in out
    assert "r1 " not in out
    assert "60000.00" in out


@pytest.mark.parametrize("option", ["--csv", "--report"])
@pytest.mark.parametrize("name", ["meeting.mp3", "vendor.json", "notes.csv", "page.html"])
def test_an_unrelated_file_is_replaced_only_with_overwrite(cli, pair, option, name):
    status, _, err = cli("score", *pair, option, write_text(name, "the user's data"))
    assert (status, Path(name).read_text()) == (1, "the user's data")
    assert name in err and "--overwrite" in err
    assert cli("score", *pair, option, name, "--overwrite")[0] == 0
    assert "37.5" in Path(name).read_text("utf-8") or "0.375" in Path(name).read_text("utf-8")


def test_an_input_is_never_replaced(pair):
    write_text("hypotheses/call.csv", "start,end,speaker\n0,1,x\n")
    write_text("manifest.jsonl", json.dumps({"audio_filepath": "call.wav", "rttm_filepath": pair[1]}) + "\n")
    for hypothesis, output in (
        (pair[1], pair[0]),
        ("hypotheses", "hypotheses/call.csv"),
        ("manifest.jsonl", pair[1]),
    ):
        with pytest.raises(DercastError, match="is an input"):
            score(pair[0], hypothesis, csv=output, overwrite=True)


def test_a_rerun_with_other_options_replaces_its_own_outputs(cli, pair):
    write_rttm("hypotheses/call.rttm", call=HYPOTHESIS)
    arguments = pair[0], "hypotheses", "--csv", "hypotheses/scores.csv", "--report", "page.html"
    assert [cli("score", *arguments, "--collar", collar)[0] for collar in (0, 0.5)] == [0, 0]
    assert (
        next(csv.DictReader(Path("hypotheses/scores.csv").read_text("utf-8-sig").splitlines()))["total"]
        == "6.0"
    )


def test_single_recordings_pair_if_one_id_is_a_file_name(cli, pair):
    rows = "".join(f"{start},{end},{speaker}\n" for start, end, speaker in HYPOTHESIS)
    status, out, err = cli("score", pair[0], write_text("export.csv", "start,end,speaker\n" + rows), "--json")
    [recording] = json.loads(out)["recordings"]
    [note] = recording["notes"]
    assert (status, recording["id"], recording["der"]) == (0, "call", 0.375)
    assert "export" in note and note in err


def test_milliseconds_need_time_unit_or_the_audio(cli, example):
    reference = write_rttm("ref.rttm", call=[(0, 20, "A"), (20, 40, "B")])
    hypothesis = write_text("call.csv", "start,end,speaker\n0,20000,x\n20000,40000,y\n")
    status, _, err = cli("score", reference, hypothesis)
    assert (status, "--time-unit" in err) == (1, True)
    assert (
        json.loads(cli("score", reference, hypothesis, "--time-unit", "ms", "--json")[1])["overall"]["der"]
        == 0
    )
    [recording] = score(reference, hypothesis, audio=example, report="page.html").recordings
    assert recording.der == 0
    assert "milliseconds" in recording.notes[0]


def test_a_readers_note_reaches_the_result(pair):
    segments = [{"start": -0.02, "end": 4.5, "speaker": "x"}, {"start": 4.5, "end": 8.0, "speaker": "y"}]
    [recording] = score(pair[0], write_text("call.json", json.dumps({"segments": segments}))).recordings
    assert [note.partition(":")[0] for note in recording.notes] == ["hypothesis"]


def test_the_page_links_the_audio(cli, pair, example):
    assert cli("score", *pair, "--report", "page.html", "--audio", example)[0] == 0
    assert example.name in Path("page.html").read_text(encoding="utf-8")
    assert "--report" in cli("score", *pair, "--audio", example)[2]
    assert "gone.wav" in cli("score", *pair, "--report", "page.html", "--audio", "gone.wav")[2]


@pytest.mark.parametrize(("flag", "allowed"), [("--json", {"numpy", "lap"}), ("--help", set())])
def test_nothing_heavy_is_imported(pair, flag, allowed):
    program = (
        "import atexit, sys; before = set(sys.modules); from dercast.cli import main;"
        "atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr)); main()"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, "score", *pair, flag], capture_output=True, check=True
    )
    packages = {name.split(".")[0] for name in process.stderr.decode().split() if "cython" not in name}
    assert {"dercast"} <= packages - sys.stdlib_module_names <= {"dercast"} | allowed


def score_misses(misses, length=100, **options):
    """Scores for a hypothesis that misses these seconds of each recording."""
    reference = {f"r{n}": [(0, length, "A")] for n in range(len(misses))}
    return score(reference, {f"r{n}": [(miss, 100, "x")] for n, miss in enumerate(misses)}, **options)


def save_scores(name, scores):
    return write_text(name, json.dumps(scores.to_dict()))


def test_pairing_finds_a_small_consistent_gain_among_large_differences(cli):
    misses = list(range(5, 85, 4))
    better = [miss - 1 for miss in misses[:-1]] + [misses[-1] - 3]
    files = (
        save_scores("a/s.json", score_misses(misses)),
        save_scores("b/s.json", score_misses(better)),
        "a/s.json",
    )
    gain, same = json.loads(cli("compare", *files, "--json")[1])["differences"]
    assert gain["der"] == gain["miss"] == pytest.approx(-0.011)
    assert -0.015 < gain["interval"][0] < gain["der"] < gain["interval"][1] <= -0.01
    assert (gain["moved"][0]["id"], gain["moved"][0]["seconds"], gain["better"]) == ("r19", -3, 20)
    assert (same["interval"], same["moved"]) == ([0, 0], [])
    assert "(paired bootstrap): better" in cli("compare", *files)[1]


def test_one_recording_gives_no_interval():
    (difference,) = compare({"old": score_misses([5]), "new": score_misses([7])}).differences
    assert (difference.system, difference.der, difference.interval) == ("new", 0.02, None)


@pytest.mark.parametrize(
    ("misses", "options", "cause"),
    [
        ([1, 2], {"collar": 0.25}, "collar is 0.0 against 0.25"),
        ([1, 2], {"skip_overlap": True}, "overlap is 'scored' against 'skipped'"),
        ([1, 2], {"convention": "pyannote"}, "convention is"),
        ([1, 2, 3], {}, "only system 2 has r2"),
        ([1, 2], {"length": 99}, "references differ for r0, r1"),
    ],
)
def test_incomparable_results_are_rejected(misses, options, cause):
    with pytest.raises(DercastError, match=cause):
        compare(score_misses([1, 2]), score_misses(misses, **options))


def test_differences_with_an_equal_total_are_detected():
    with pytest.raises(DercastError, match="references differ"):
        compare(score(REFERENCE, HYPOTHESIS), score([(0, 3, "A"), (3, 8, "B")], HYPOTHESIS))
    with pytest.raises(DercastError, match="UEM regions differ"):
        compare(score(REFERENCE, HYPOTHESIS, uem=[(0, 8)]), score(REFERENCE, HYPOTHESIS, uem=[(0, 10)]))


@pytest.mark.parametrize(
    "corrupt_result",
    [
        lambda text: text[:-5],
        lambda text: "[1, 2]",
        lambda text: '{"format": 1, "id": "call", "der": 0.2}',
        lambda text: text.replace('"format": 1', '"format": 2'),
        lambda text: text.replace('"miss": 1.0', '"miss": NaN'),
        lambda text: text.replace('"miss": 1.0', '"miss": null'),
        lambda text: text.replace('"r1"', '"r0"'),
    ],
)
def test_error_names_the_corrupt_result_file(cli, corrupt_result):
    good = save_scores("good.json", score_misses([1, 2]))
    status, out, err = cli(
        "compare", good, write_text("bad.json", corrupt_result(Path(good).read_text(encoding="utf-8")))
    )
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("dercast: bad.json")
