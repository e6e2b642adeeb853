"""Training the frame model, on excerpts of the example."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import dercast
from dercast.audio import load_audio
from dercast.core.turns import Turns
from dercast.datasets.labeled import find_items
from dercast.error_models.frame import FrameModel
from dercast.error_models.registry import load_model
from dercast.evaluation import loading
from dercast.execution.executor import ExecutionOptions
from dercast.formats import read_turns
from dercast.formats.rttm import format_rttm
from dercast.pretrained import InferenceRuntime
from dercast.scoring import Protocol
from dercast.simulation.effects import encode_audio
from dercast.training import frame, optimizer, pipeline
from dercast.training.examples import TrainingSet, collect_examples
from dercast.training.pipeline import TrainingConfig, train_frame_model
from dercast.training.sampling import SamplingPlan

DURATION, RECORDING_COUNT = 10, 11
NEW_ID = f"r{RECORDING_COUNT}"
INLINE = ExecutionOptions(jobs=1)


def crop_turns(turns, offset):
    cropped = (
        (max(start - offset, 0), min(end - offset, DURATION), speaker) for start, end, speaker, _ in turns
    )
    return Turns.from_tuples(turn for turn in cropped if turn[1] > turn[0])


@pytest.fixture(scope="module")
def data_directory(example, write_excerpt, tmp_path_factory):
    """A domain with its own convention: each reference turn extends to the start of the next."""
    directory, turns = (
        tmp_path_factory.mktemp("domain"),
        list(read_turns(example.with_suffix(".rttm"))["meeting"]),
    )
    next_starts = [turn.start for turn in turns[1:]] + [50]
    extended = [turn._replace(end=max(turn.end, end)) for turn, end in zip(turns, next_starts, strict=True)]
    offsets = {f"r{index:02}": 1 + 3 * index for index in range(RECORDING_COUNT + 1)}
    for name, offset in offsets.items():
        write_excerpt(directory / ("new" if name == NEW_ID else "audio") / f"{name}.wav", offset, DURATION)
    for file_name, source in (("reference.rttm", extended), ("vendor.rttm", turns)):
        cropped = {name: crop_turns(source, offset) for name, offset in offsets.items()}
        (directory / file_name).write_text(format_rttm(cropped), encoding="utf-8")
    return directory


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "trained.dercast"


@pytest.fixture
def run_train(cli, data_directory, model_path):
    def run(*options):
        turns = [
            "--reference",
            data_directory / "reference.rttm",
            "--hypothesis",
            data_directory / "vendor.rttm",
        ]
        status, stdout, stderr = cli(
            "train", data_directory / "audio", *turns, "--output", model_path, "--jobs", 1, *options
        )
        assert status == 0, stderr
        return stdout

    return run


@pytest.fixture
def items(data_directory):
    return find_items(
        data_directory / "audio", data_directory / "reference.rttm", data_directory / "vendor.rttm"
    )


def test_fine_tuning_learns_a_domain_and_evaluate_recognizes_its_recordings(
    cli, run_train, data_directory, model_path, tmp_path
):
    result = json.loads(run_train("--from", "default", "--json"))
    before, after = (
        result["accuracy"][name]["mae"]["value"]
        for name in (pipeline.BEFORE_FINE_TUNING, pipeline.AFTER_FINE_TUNING)
    )
    assert after < 0.6 * before
    assert result["training"]["adapted_from"] == load_model("default").file.label
    turns = {"reference": data_directory / "reference.rttm", "hypothesis": data_directory / "vendor.rttm"}
    tuned, default = (
        dercast.evaluate(data_directory / "new", **turns, model=model) for model in (model_path, "default")
    )
    assert tuned.overall.mae.value < default.overall.mae.value
    assert tuned.notes == default.notes == ()

    # A renamed file with new labels is recognized by its samples.
    renamed = shutil.copy(data_directory / "audio/r03.wav", tmp_path / "renamed.wav")
    (rttm_path := tmp_path / "renamed.rttm").write_text(
        format_rttm({"renamed": Turns.from_tuples([(0, 9, "a")])})
    )
    arguments = ["--reference", rttm_path, "--hypothesis", rttm_path, "--json"]
    _, stdout, stderr = cli("evaluate", renamed, "--model", model_path, *arguments)
    assert "trained on 1 of these 1 recordings (renamed)" in " ".join(stderr.split())
    assert json.loads(stdout)["outputs"][0]["in_training_set"]
    # So are its saved estimates.
    dercast.estimate(renamed, rttm_path, model=model_path, output=tmp_path / "saved.jsonl")
    assert (
        "trained on 1"
        in json.loads(cli("evaluate", "--estimates", tmp_path / "saved.jsonl", *arguments)[1])["notes"][0]
    )
    # A lossy copy is recognized by its reference.
    audio = load_audio(data_directory / "audio/r10.wav")
    (tmp_path / "r10.opus").write_bytes(encode_audio(audio.read(0, audio.sample_count), "opus-24k"))
    assert dercast.evaluate(tmp_path / "r10.opus", **turns, model=model_path).outputs[0].in_training_set


def test_fine_tuning_without_gain_is_reported_and_reverted(run_train, monkeypatch, model_path):
    monkeypatch.setattr(
        frame, "fit_member", lambda layers, *_: [(-weights, -biases) for weights, biases in layers]
    )
    assert "did not lower the error" in " ".join(run_train("--from", "default").split())
    trained, builtin = (load_model(name).file.arrays for name in (model_path, "default"))
    assert np.array_equal(trained["weights0"], builtin["weights0"])
    assert not np.array_equal(
        trained["interval0.conformal_quantile"], builtin["interval0.conformal_quantile"]
    )


def test_new_protocol_is_learned_and_recorded(run_train, data_directory, model_path):
    run_train("--from", "default", "--collar", 0.5, "--skip-overlap")
    trained, builtin = (
        dercast.estimate(data_directory / f"new/{NEW_ID}.wav", data_directory / "vendor.rttm", model=model)
        for model in (model_path, "default")
    )
    assert trained.protocol == {"collar": 0.5, "overlap": "skipped"}
    assert trained.total < 0.85 * builtin.total


def test_model_from_scratch_separates_good_and_bad_hypotheses(run_train, data_directory, model_path):
    assert json.loads(run_train("--json"))["training"]["recordings"] == RECORDING_COUNT
    turns = list(read_turns(data_directory / "reference.rttm")[NEW_ID])
    good, bad = (
        dercast.estimate(data_directory / f"new/{NEW_ID}.wav", hypothesis, model=model_path)
        for hypothesis in (turns, turns[:1])
    )
    assert bad.miss > good.der + 0.3


def test_weighted_sets_with_corpus_folds_and_no_base_model(items, tmp_path, monkeypatch):
    train_mlp = optimizer.train_mlp
    for module in (optimizer, frame):
        monkeypatch.setattr(
            module,
            "train_mlp",
            lambda layers, sample, config: train_mlp(layers, sample, replace(config, step_count=30)),
        )
    training_sets = [
        TrainingSet("a", items[:2], weight=3, corpus="first"),
        TrainingSet("a-degraded", items[2:4], corpus="first", augment=False, calibrate=False),
        TrainingSet("b", items[4:7], corpus="second"),
        TrainingSet("always", items[7:], weight=2, augment=False),
    ]
    config = TrainingConfig("test", [Protocol(), Protocol(0.25)], cache_directory=tmp_path, execution=INLINE)
    result = train_frame_model(training_sets, config)
    examples = pipeline.collect_all_examples(
        training_sets, pipeline.fit_linkages(training_sets, config), config
    )
    plan, names = (
        SamplingPlan.from_examples(training_sets, examples),
        np.array([one.dataset for one in examples]),
    )
    assert [plan.weights[names == one.name].sum() for one in training_sets] == pytest.approx([3, 1, 1, 2])
    assert [set(plan.fold_indices[names == one.name]) for one in training_sets] == [
        {0},
        {0},
        {1},
        {frame.NO_FOLD},
    ]
    assert result.accuracy[pipeline.CROSS_VALIDATED].outputs == plan.held_out.is_typical.sum() > 5
    assert [model.training["recordings"] for model in (result.model, *result.fold_models.values())] == [
        11,
        7,
        8,
    ]
    assert result.model.protocols == [{"collar": collar, "overlap": "scored"} for collar in (0, 0.25)]
    parameters = FrameModel(result.model).parameters
    assert len(parameters.ensemble.members) == len(parameters.calibration.intervals) == 2
    assert 0 < parameters.calibration.region_threshold < 1
    assert parameters.calibration.ood_threshold > 0


def test_fold_ensemble_does_not_depend_on_its_held_out_examples(items):
    examples = collect_examples(TrainingSet("set", items[:2], augment=False), [Protocol()], None, INLINE)
    initial = frame.fit_standardization(examples, examples[0].feature_names)
    altered = [replace(examples[0], features=-examples[0].features), examples[1]]
    original_folds, altered_folds = (
        frame.fit_ensembles(
            initial,
            subset,
            np.ones(2),
            np.arange(2),
            [frame.Stage(optimizer.OptimizerConfig(0.01, step_count=5))],
        ).fold_ensembles
        for subset in (examples, altered)
    )
    is_equal = [
        np.array_equal(first.members[0][0][0], second.members[0][0][0])
        for first, second in zip(original_folds, altered_folds, strict=True)
    ]
    assert is_equal == [True, False]


def test_cache_resumes_and_spares_the_pretrained_models(items, tmp_path, monkeypatch):
    def collect(subset):
        return collect_examples(TrainingSet("set", subset), [Protocol()], None, INLINE, tmp_path)

    def assert_equal_examples(examples):
        assert [(one.id, one.hypothesis, one.der) for one in examples] == [
            (one.id, one.hypothesis, one.der) for one in expected
        ]
        for example, expected_example in zip(examples, expected, strict=True):
            assert np.array_equal(example.features, expected_example.features)
            assert np.array_equal(example.targets, expected_example.targets)

    expected = collect(items[:2])
    monkeypatch.delattr(InferenceRuntime, "get_session")
    with monkeypatch.context() as context:
        context.delattr(loading, "load_recording")
        assert_equal_examples(collect(items[:2]))
    shutil.rmtree(tmp_path / "examples")
    assert_equal_examples(collect(items[:2]))
    perfect = replace(items[0], hypotheses={"vendor": items[0].reference})
    assert collect([perfect])[0].der == 0 < expected[0].der
