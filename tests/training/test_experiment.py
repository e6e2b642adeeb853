"""`train --kind paper` and `experiment`, on short excerpts of the example."""

import json
import shutil

import numpy as np
import pytest

import dercast
from dercast import DercastError
from dercast.analysis import AudioAnalysis
from dercast.core.turns import Turns
from dercast.datasets.references import read_corpus_references
from dercast.evaluation import loading
from dercast.formats.rttm import format_rttm
from dercast.scoring import Protocol, Score
from dercast.training import paper
from dercast.training.experiment import list_deviations
from dercast.training.paper_examples import PaperExample

DURATION = 6


def write_rttm(path, turns_by_id):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(format_rttm(turns_by_id), encoding="utf-8")


@pytest.fixture(scope="module")
def data_directory(write_excerpt, tmp_path_factory):
    """Two corpora in VoxConverse's layout. The DER of `vendor.rttm` grows with the embeddings' noise."""
    directory, hypotheses, rng = tmp_path_factory.mktemp("labeled"), {}, np.random.default_rng(0)
    (directory / "embeddings").mkdir()
    for index in range(14):
        name, split = f"r{index:02}", directory / ("test" if index % 4 == 1 else "train")
        write_excerpt(split / "audio" / f"{name}.wav", index, DURATION)
        write_rttm(split / "rttm" / f"{name}.rttm", {name: Turns.from_tuples([(0, DURATION, "a")])})
        change_point = 0.2 * (index + 1)
        hypotheses[name] = Turns.from_tuples([(0, change_point, "x"), (change_point, DURATION, "y")])
        labels, starts = np.arange(40) % 2, np.arange(40) * 0.1
        vectors = np.eye(8)[labels] + rng.normal(size=(40, 8)) * 0.02 * (index + 1)
        arrays = {"embeddings": vectors, "start": starts, "end": starts + 0.1, "labels": labels}
        np.savez(directory / "embeddings" / name, **arrays, encoder="mine")
    write_rttm(directory / "vendor.rttm", hypotheses)
    return directory


@pytest.fixture(autouse=True)
def skip_slow_steps(monkeypatch):
    """DNSMOS and the grid search have their own tests."""
    monkeypatch.setattr(
        AudioAnalysis, "get_dnsmos_scores", lambda _, windows: np.full((len(windows), 3), 3.0)
    )
    monkeypatch.setattr(paper, "PARAMETER_GRID", {"C": [3.0], "gamma": [0.03], "epsilon": [0.005]})


def test_model_trained_on_user_embeddings_uses_them(cli, data_directory, tmp_path):
    model, hypothesis = tmp_path / "mine.dercast", data_directory / "vendor.rttm"

    def build_arguments(split):
        options = ["--hypothesis", hypothesis, "--embeddings", data_directory / "embeddings", "--json"]
        return [data_directory / split / "audio", "--reference", data_directory / split / "rttm", *options]

    status, stdout, _ = cli("train", *build_arguments("train"), "--kind", "paper", "--output", model)
    assert status == 0
    assert json.loads(stdout)["training"]["outputs"] == {"vendor": 10}
    assert json.loads(stdout)["accuracy"]["cross-validated"]["pearson"]["value"] > 0.7
    assert "trained on 10 of these 10" in cli("evaluate", *build_arguments("train"), "--model", model)[1]

    result = json.loads(cli("evaluate", *build_arguments("test"), "--model", model)[1])
    assert result["notes"] == []
    assert result["overall"]["pearson"]["value"] > 0.9
    assert result["outputs"][0]["true"] == pytest.approx(0.4 / DURATION)
    audio, arrays = (
        data_directory / "test/audio/r01.wav",
        dict(np.load(data_directory / "embeddings/r01.npz")),
    )
    estimate = dercast.estimate(audio, hypothesis, model=model, embeddings=arrays)
    assert estimate.der == pytest.approx(result["outputs"][0]["estimated"])
    with pytest.raises(DercastError, match="trained on mine's embeddings"):
        dercast.estimate(audio, hypothesis, model=model, embeddings=arrays | {"encoder": "other"})
    np.savez(tmp_path / "ms.npz", **arrays | {key: 1000 * arrays[key] for key in ("start", "end")})
    with pytest.raises(DercastError, match=r"ms\.npz.*4000\.0 s.*in seconds"):
        dercast.estimate(audio, hypothesis, model=model, embeddings=tmp_path / "ms.npz")


def test_experiment_resumes_detects_changed_input_and_keeps_edits(cli, data_directory, tmp_path, monkeypatch):
    command = ["experiment", "--train", data_directory / "train", "--test", data_directory / "test"]
    command += ["--output", tmp_path, "--system", "wespeaker", "--hypothesis", data_directory / "vendor.rttm"]
    command += ["--json", "--jobs", 1]
    loaded_ids, interrupt_after, load_recording = [], 4, loading.load_recording

    def load_and_count(item, runtime):
        if len(loaded_ids) == interrupt_after:
            raise KeyboardInterrupt
        loaded_ids.append(item.id)
        return load_recording(item, runtime)

    monkeypatch.setattr(loading, "load_recording", load_and_count)
    assert cli(*command)[0] == 130
    interrupt_after = None
    status, stdout, _ = cli(*command)
    assert status == 0
    assert sorted(loaded_ids) == [f"r{index:02}" for index in range(14)]
    result = json.loads(stdout)
    assert result == json.loads((tmp_path / "results.json").read_bytes())
    assert [outcome["target"] for outcome in result["outcomes"]] == ["wespeaker recipe with ge2e", "vendor"]
    vendor = result["outcomes"][1]
    assert (vendor["trained_on"], vendor["ids"]) == (10, ["r01", "r05", "r09", "r13"])
    assert list(vendor["regressors"])[:3] == ["SVR", "linear regression", "vad_difference_rate alone"]
    assert list(vendor["correlations"]["dnsmos"]) == ["miss", "false_alarm", "confusion", "der"]
    deviations = " ".join(result["departures"])
    assert all(text in deviations for text in ("ge2e in place of", "sample of windows", "Guessed", "capped"))
    assert "optimistic" not in deviations
    assert (tmp_path / "estimated-against-true.png").read_bytes().startswith(b"\x89PNG")

    (data_directory / "test/rttm/r01.rttm").touch()
    (data_directory / "test/audio/r05.wav").touch()
    assert cli(*command)[1] == stdout
    assert loaded_ids[14:] == ["r05"]

    (tmp_path / "results.txt").write_bytes(b"edited")
    assert "--overwrite" in cli(*command)[2]
    assert (tmp_path / "results.txt").read_bytes() == b"edited"
    assert cli(*command, "--overwrite")[1] == stdout


def test_renamed_training_recording_in_test_data_is_reported(data_directory, tmp_path):
    write_rttm(tmp_path / "test/reference.rttm", {"renamed": Turns.from_tuples([(0, DURATION, "a")])})
    shutil.copy(data_directory / "train/audio/r00.wav", tmp_path / "test/renamed.wav")
    result = dercast.experiment(
        train=data_directory / "train", test=tmp_path / "test", output=tmp_path / "out", system="light"
    )
    assert "(renamed) have the audio or the reference of a training recording" in result.departures[1]


def test_pyannote_duration_filter_is_listed_as_a_deviation():
    def describe_deviations(target):
        example = PaperExample("r", "r", target, 2.0, Score(2, 1, 0, 0), 0, "ge2e", target, {})
        return " ".join(list_deviations([example], [], Protocol(), full_dnsmos=True))

    assert "2 s of non-overlapped speech" in describe_deviations("pyannote")
    assert "non-overlapped" not in describe_deviations("wespeaker")


def test_invalid_arguments_are_rejected_before_any_audio_is_loaded(data_directory, tmp_path, monkeypatch):
    monkeypatch.delattr(loading, "load_recording")
    train, test, hypothesis = (data_directory / name for name in ("train", "test", "vendor.rttm"))
    for name in ("results.json", "foreign.dercast"):
        (tmp_path / name).write_bytes(b"foreign")
    with pytest.raises(DercastError, match="in the training set too"):
        dercast.experiment(train=[train, test], test=test, output=tmp_path)
    with pytest.raises(DercastError, match=r"results\.json.*overwrite"):
        dercast.experiment(train=train, test=test, output=tmp_path)
    arguments = {"reference": test / "rttm", "kind": "paper", "output": tmp_path / "m.dercast"}
    for overrides, code in [
        ({}, "invalid_parameter"),
        ({"system": "light"}, "insufficient_data"),
        ({"system": "light", "from_": "paper"}, "invalid_parameter"),
        ({"system": "light", "output": hypothesis}, "output_exists"),
        ({"system": "light", "output": tmp_path / "foreign.dercast"}, "output_exists"),
        ({"hypothesis": hypothesis, "output": hypothesis, "overwrite": True}, "output_is_input"),
        ({"system": "light", "output": test / "audio/r01.wav", "overwrite": True}, "output_is_input"),
        ({"hypothesis": hypothesis, "embeddings": tmp_path}, "file_not_found"),
    ]:
        with pytest.raises(DercastError) as raised:
            dercast.train(test / "audio", **arguments | overrides)
        assert raised.value.code == code, overrides


def test_reference_of_other_audio_is_rejected(data_directory):
    with pytest.raises(DercastError, match=r"the reference.* 60"):
        dercast.evaluate(data_directory / "test/audio/r01.wav", reference=[(0, 60, "a")], system="light")


def test_track_is_passed_to_the_decoder(data_directory):
    with pytest.raises(DercastError) as raised:
        dercast.evaluate(
            data_directory / "test/audio/r01.wav", reference=[(0, 6, "a")], system="light", track=2
        )
    assert raised.value.parameter == "track"


def test_references_may_repeat_but_not_disagree(tmp_path):
    first, second = Turns.from_tuples([(0, 1, "a")]), Turns.from_tuples([(0, 2, "a")])
    write_rttm(tmp_path / "rttms/all.rttm", {"1": first, "2": second})
    write_rttm(tmp_path / "rttms/few.train.rttm", {"1": first})
    assert read_corpus_references(tmp_path) == {"1": first, "2": second}
    write_rttm(tmp_path / "system.rttm", {"1": second})
    with pytest.raises(DercastError, match="'1'"):
        read_corpus_references(tmp_path)
    write_rttm(tmp_path / "Reference.rttm", {"1": first})
    assert read_corpus_references(tmp_path) == {"1": first}
