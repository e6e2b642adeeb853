"""Files that dercast 0.1.0 stored open with the same results, and its runs resume."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import dercast

AUDIO = "examples/meeting.mp3"


@pytest.fixture(autouse=True)
def copy_fixtures(format1_directory, example, tmp_path, monkeypatch):
    """Work in a copy of the fixtures, with the paths and digests that 0.1.0 would have stored there."""
    shutil.copytree(format1_directory, tmp_path, dirs_exist_ok=True)
    shutil.copytree(example.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    audio_path, status = str(Path(AUDIO).absolute()), Path(AUDIO).stat()
    signature = json.dumps([audio_path, [status.st_size, status.st_mtime_ns, status.st_ctime_ns]])
    for path in (Path("results.jsonl"), Path("diarized/.dercast")):
        content = path.read_text(encoding="utf-8").replace(json.dumps(AUDIO), json.dumps(audio_path))
        for digest, template in json.loads(Path("fingerprint_inputs.json").read_bytes()).items():
            new_digest = hashlib.sha256(template.replace("AUDIO", signature).encode()).hexdigest()[:20]
            content = content.replace(digest, new_digest)
        path.write_bytes(content.encode())


def read_signatures(*paths):
    """Return each file's content and modification time."""
    return [(Path(path).read_bytes(), Path(path).stat().st_mtime_ns) for path in paths]


def collect_words(turns):
    return sorted((turn.speaker, word) for turn in turns for word in turn.text.split())


def test_results_open_whole():
    stored = json.loads(Path("results.jsonl").read_bytes())
    restored = json.loads(json.dumps(dercast.Estimate.from_dict(stored).to_dict()))
    for key in stored.keys() - {"format", "inputs", "turns"}:
        assert restored[key] == stored[key], key
    for restored_turn, stored_turn in zip(restored["turns"], stored["turns"], strict=True):
        assert restored_turn.items() >= stored_turn.items()


def test_results_are_summarized_and_evaluated():
    [group] = dercast.summarize("results.jsonl").to_dict()["overall"]
    assert group["der"] == pytest.approx(0.23839, abs=1e-5)
    evaluation = dercast.evaluate(
        estimates="results.jsonl", reference="examples/meeting.rttm", hypothesis="examples/vendor.rttm"
    )
    assert evaluation.overall.bias.value == pytest.approx(0.23839 - 0.22358, abs=1e-4)


def test_estimate_resumes_without_recomputing():
    marked = json.loads(Path("results.jsonl").read_bytes()) | {"der": 0.777}
    Path("results.jsonl").write_text(json.dumps(marked) + "\n", encoding="utf-8")
    [estimate] = dercast.estimate_many(
        AUDIO, "examples/vendor.json", model="adapted.dercast", output="results.jsonl"
    )
    assert estimate.der == 0.777
    assert json.loads(Path("results.jsonl").read_bytes())["der"] == 0.777


def test_scores_compare_with_new_scores():
    new_scores = dercast.score("examples/meeting.rttm", "examples/vendor.rttm")
    comparison = dercast.compare({"stored": "scores.json", "new": new_scores})
    assert comparison.systems["stored"].der == pytest.approx(0.22358, abs=1e-5)
    assert comparison.differences[0].der == pytest.approx(0)


@pytest.mark.parametrize("extension", ["rttm", "json", "csv", "TextGrid", "vtt", "txt"])
def test_turns_open_whole(extension):
    [expected] = dercast.convert("examples/vendor.json").values()
    [stored] = dercast.convert(f"turns/vendor.{extension}").values()
    # A TextGrid tier cannot hold overlapping intervals, so two turns of one speaker were merged there.
    assert len(stored) == (15 if extension == "TextGrid" else 16)
    assert set(stored.speakers) == set(expected.speakers)
    assert dercast.score(expected, stored).der == pytest.approx(0)
    if extension != "rttm":
        assert collect_words(stored) == collect_words(expected)


def test_diarize_resumes_without_recomputing():
    signatures = read_signatures("diarized/meeting.rttm")
    [result] = dercast.diarize_many(AUDIO, output="diarized")
    assert (result.error, result.resumed, len(result.diarization.turns)) == (None, True, 17)
    assert read_signatures("diarized/meeting.rttm") == signatures


def test_diarize_replaces_its_own_output_but_not_an_edited_file():
    path = Path("diarized/meeting.rttm")
    original = path.read_bytes()
    path.write_bytes(edited := original.replace(b"SPEAKER_00", b"Ann"))
    [result] = dercast.diarize_many(AUDIO, output="diarized", num_speakers=1)
    assert result.error
    assert path.read_bytes() == edited
    path.write_bytes(original)
    [result] = dercast.diarize_many(AUDIO, output="diarized", num_speakers=1)
    assert (result.error, result.resumed) == (None, False)
    assert path.read_bytes() != original


def test_simulate_resumes_and_extends():
    signatures = read_signatures("simulated/audio/sim0-00000.flac")
    stored_reference = Path("simulated/reference.rttm").read_bytes()
    options = {"voices": AUDIO, "patterns": "examples/meeting.rttm", "duration": (2, 2), "scenes": "call"}
    dercast.simulate(**options, output="simulated", count=2)
    assert read_signatures("simulated/audio/sim0-00000.flac") == signatures
    assert Path("simulated/reference.rttm").read_bytes().startswith(stored_reference)
    assert list(dercast.convert("simulated/reference.rttm")) == ["sim0-00000", "sim0-00001"]


def test_simulation_is_reproducible(format1_directory):
    options = {"voices": AUDIO, "patterns": "examples/meeting.rttm", "duration": (2, 2), "scenes": "call"}
    dercast.simulate(**options, output="new", count=1)
    for name in ("reference.rttm", "all.uem", "conditions.csv"):
        assert Path("new", name).read_bytes() == (format1_directory / "simulated" / name).read_bytes()
