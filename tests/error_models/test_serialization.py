import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dercast import DercastError
from dercast.error_models.migration import migrate_format_1
from dercast.error_models.paper import USER_EMBEDDINGS_REGRESSOR
from dercast.error_models.registry import load_model
from dercast.error_models.serialization import ModelFile

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format1"
FORMAT_1_LABELS = {
    "adapted": "adapted@f8fe8725a444",
    "paper": "paper@f7066b9eebbf",
    "turns-only": "turns-only@b3c85957ea70",
}


def read_header(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def assert_rejected(path, message):
    with pytest.raises(DercastError, match=f"invalid model .*{path.name}.*{re.escape(message)}") as error:
        load_model(path)
    assert error.value.code == "invalid_model"


@pytest.mark.parametrize("name", FORMAT_1_LABELS)
def test_migrated_model_keeps_label_and_round_trips_as_format_2(name, tmp_path):
    source, path = FORMAT_1_DIRECTORY / f"{name}.dercast", tmp_path / "model.dercast"
    file = load_model(source).file
    assert (read_header(source)["format"], file.label) == (1, FORMAT_1_LABELS[name])
    assert len(set(file.features)) == len(read_header(source)["features"])

    file.save(path)
    saved = load_model(path).file
    assert read_header(path)["format"] == 2
    assert (saved.features, saved.settings, saved.training) == (file.features, file.settings, file.training)
    np.testing.assert_equal(saved.arrays, file.arrays)


def test_changing_migrated_model_changes_label():
    file = ModelFile.load(FORMAT_1_DIRECTORY / "adapted.dercast")
    assert replace(file, arrays=file.arrays | {"conformal_quantile": np.array(9.0)}).label != file.label


def test_migration_renames_regressor_for_user_embeddings():
    settings, arrays = {"regressors": {"own": {"encoder": "x", "outputs": 3}}}, {"own.worst": np.ones(4)}
    file = migrate_format_1(ModelFile("paper", "name", [], "ge2e", {}, {}, settings, arrays))
    assert file.settings == {"regressors": {USER_EMBEDDINGS_REGRESSOR: {"encoder": "x", "hypotheses": 3}}}
    assert list(file.arrays) == [f"{USER_EMBEDDINGS_REGRESSOR}.fill_values"]


def test_format_2_label_and_training_fingerprints_survive_saving(tmp_path):
    file = replace(load_model("paper").file, training_fingerprints=("0a", "1b"))
    file.save(tmp_path / "model.dercast")
    saved = ModelFile.load(tmp_path / "model.dercast")
    assert (saved.label, saved.training_fingerprints) == (file.label, ("0a", "1b"))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("adapted", "weights1"),
        ("adapted", "feature_mean"),
        ("adapted", "interval0.weights0"),
        ("adapted", "training_feature_bank"),
        ("adapted", "turn_weights"),
        ("paper", "general.dual_coefficients"),
        ("turns-only", "dual_coefficients"),
    ],
)
def test_error_names_array_and_shape(model, name, tmp_path):
    file = ModelFile.load(FORMAT_1_DIRECTORY / f"{model}.dercast")
    array = file.arrays[name][..., 1:]
    replace(file, arrays=file.arrays | {name: array}).save(tmp_path / "bad.dercast")
    assert_rejected(tmp_path / "bad.dercast", f"array {name!r} has shape {array.shape}, expected (")


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("adapted", {"arrays": {}}, "array 'weights0' is missing"),
        ("adapted", {"kind": "forest"}, "kind is 'forest'"),
        ("adapted", {"arrays": {"weights0": np.array([np.nan])}}, "'weights0' contains a value that is not"),
        ("paper", {"features": ["dnsmos"]}, "feature 0 is 'dnsmos', expected 'vad_difference_rate'"),
        ("paper", {"embedder": "other"}, "embedder is 'other', expected 'ge2e'"),
        ("paper", {"settings": {"regressors": {"general": 3}}}, "'encoder' is missing"),
        ("paper", {"settings": {"regressors": {"absent": {"encoder": "ge2e"}}}}, "'absent.support_vectors'"),
        ("turns-only", {"settings": {}}, "'interval_margins' is missing"),
        ("turns-only", {"settings": {"interval_margins": {"pyannote": [1, 2]}}}, "expected lower <= 0"),
        ("turns-only", {"name": 3}, "'name' is 3, expected str"),
    ],
)
def test_error_names_invalid_field(model, changes, message, tmp_path):
    replace(ModelFile.load(FORMAT_1_DIRECTORY / f"{model}.dercast"), **changes).save(tmp_path / "bad.dercast")
    assert_rejected(tmp_path / "bad.dercast", message)


@pytest.mark.parametrize(
    ("model", "name"), [("adapted", "feature_scale"), ("paper", "general.gamma"), ("turns-only", "log_knee")]
)
def test_zero_scale_is_rejected(model, name, tmp_path):
    file = ModelFile.load(FORMAT_1_DIRECTORY / f"{model}.dercast")
    replace(file, arrays=file.arrays | {name: 0 * file.arrays[name]}).save(tmp_path / "bad.dercast")
    assert_rejected(tmp_path / "bad.dercast", f"array {name!r} has minimum 0")


def test_truncated_and_newer_files_are_rejected(tmp_path):
    path = tmp_path / "bad.dercast"
    path.write_bytes((FORMAT_1_DIRECTORY / "paper.dercast").read_bytes()[:500])
    assert_rejected(path, "damaged, or not a dercast model")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", '{"format": 3}')
    assert_rejected(path, "format is 3")
