import json
import shutil
import wave

import numpy as np
import pytest

import dercast
from dercast.execution.estimation_job import EstimationJob
from dercast.formats import read_turns
from dercast.formats.uem import read_uem


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def test_chunks_keep_their_text_and_a_resumed_run_selects_again(cli, example, tmp_path, monkeypatch):
    vendor, directory = example.with_name("vendor.json"), tmp_path / "pseudo"
    command = ["estimate", example, "--hypothesis", vendor, "--jobs", 1, "--output", tmp_path / "r.jsonl"]
    command += ["--no-features"]
    assert cli(*command)[0] == 0
    command += ["--trusted", directory, "--min-duration", 5]
    status, _, log = cli(*command, "--keep-fraction", 0.3)  # The saved result has no frame errors.
    assert status == 0 and "hours" in log and "expected DER" in log
    [result] = read_lines(tmp_path / "r.jsonl")
    assert "frame_errors" not in result

    regions, cuts = read_uem(directory)["meeting"], read_lines(directory / "cuts.jsonl")
    assert np.diff(regions).min() >= 5 - 1e-6
    assert np.allclose([(cut["start"], cut["start"] + cut["duration"]) for cut in cuts], regions)
    kept, original = read_turns(directory / "cuts.jsonl")["meeting"], read_turns(vendor)["vendor"]
    assert set(kept) < set(original) and all(kept.texts)
    assert [turn[:3] for turn in read_turns(directory)["meeting"]] == [turn[:3] for turn in kept]
    assert " ".join(entry["text"] for entry in read_lines(directory / "nemo.jsonl")) == " ".join(kept.texts)
    reference = example.with_suffix(".rttm")
    assert dercast.score(reference, directory, uem=directory).der < dercast.score(reference, vendor).der

    files = read_files(directory)
    monkeypatch.delattr(EstimationJob, "_analyze_audio")
    assert cli(*command, "--max-risk", 0)[0] == 0
    assert read_lines(directory / "cuts.jsonl") == [] and not read_uem(directory)["meeting"].size
    assert cli(*command, "--keep-fraction", 0.3)[0] == 0
    assert read_files(directory) == files
    (directory / "nemo.jsonl").write_text("edited")
    assert "--overwrite" in cli(*command)[2]


def test_keep_fraction_spans_the_run_and_manifests_describe_the_files(example, speech, tmp_path):
    shutil.copy(example, tmp_path / "wrong.mp3")
    with wave.open(str(tmp_path / "correct.wav"), "wb") as file:
        file.setparams((2, 2, 32000, 0, "NONE", ""))
        file.writeframes((np.repeat(speech, 4) * 32767).astype("<i2").tobytes())
    reference = read_turns(example.with_suffix(".rttm"))["meeting"]
    hypothesis = {"correct": reference, "wrong": [(0, reference.end, "A"), (0, reference.end, "B")]}
    directory = tmp_path / "pseudo"
    audio = [tmp_path / "wrong.mp3", tmp_path / "correct.wav"]
    list(
        dercast.estimate_many(audio, hypothesis, trusted=directory, keep_fraction=0.3, jobs=1, features=False)
    )
    cuts = read_lines(directory / "cuts.jsonl")
    assert {(cut["type"], cut["recording"]["id"], cut["recording"]["sampling_rate"]) for cut in cuts} == {
        ("MultiCut", "correct", 32000)
    }
    assert cuts[0]["recording"]["num_samples"] == 2 * len(speech)
    assert dercast.score({"correct": reference}, directory, uem=directory).der == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--keep-fraction 0.3", "--keep-fraction requires --trusted"),
        ("--trusted d --keep-fraction 0", "--keep-fraction must be in (0, 1]"),
        ("--trusted d --keep-fraction 0.3 --max-risk 0.1", "pass only one"),
        ("--trusted d --min-duration nan", "--min-duration must be 0 or more seconds"),
        ("--trusted d --model paper", "use the default model"),
    ],
)
def test_invalid_options_write_nothing(cli, example, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, _, log = cli("estimate", example, *arguments.split())
    assert status != 0 and message in log and not list(tmp_path.iterdir())
