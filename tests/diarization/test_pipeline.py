"""Each diarizer, on the real pretrained models."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from dercast import DercastError
from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.diarization import DiarizationPipeline
from dercast.formats import read_turns
from dercast.pretrained import InferenceRuntime
from dercast.scoring import score_recording

STEPS = {"light": None, "pyannote": 2.5, "wespeaker": None}
# The example's two women sound alike, and merging them costs 36%.
MAX_DER = 0.3
each_system = pytest.mark.parametrize("name", STEPS)


@pytest.fixture(scope="module")
def meeting(example):
    return AudioAnalysis(load_audio(example), InferenceRuntime())


@pytest.fixture(scope="module")
def reference(example):
    return read_turns(example.with_suffix(".rttm"))[example.stem]


def count_speakers(diarization):
    return len(set(diarization.turns.speakers))


@each_system
def test_the_example_is_diarized(name, meeting, reference):
    # With GE2E and no speaker count, the pyannote pipeline merges the example's two women.
    result = DiarizationPipeline(name, step=STEPS[name], num_speakers=3 if name == "pyannote" else None)(
        meeting
    )
    assert count_speakers(result) == len(set(reference.speakers))
    assert score_recording(reference, result.turns).der < MAX_DER
    assert str(result.system).endswith("with ge2e")
    assert result.embeddings.vectors.shape == (len(result.embeddings.labels), 256)


@each_system
def test_speaker_counts_are_respected(name, meeting):
    def diarize_and_count(**bounds):
        return count_speakers(DiarizationPipeline(name, step=STEPS[name], **bounds)(meeting))

    assert [diarize_and_count(num_speakers=n) for n in (1, 2, 4)] == [1, 2, 4]
    assert diarize_and_count(max_speakers=2) <= 2
    assert diarize_and_count(min_speakers=5) >= 5


@each_system
def test_silence_has_no_turns(name, meeting):
    silence = AudioAnalysis(load_audio(np.zeros(3 * SAMPLE_RATE, np.float32)), meeting.runtime)
    for system in (DiarizationPipeline(name), DiarizationPipeline(name, num_speakers=3)):
        assert len(system(silence).turns) == 0


@each_system
def test_half_a_second_of_speech_is_one_speaker(name, meeting, reference):
    start = round((reference.segments[0, 0] + 0.3) * SAMPLE_RATE)
    clip = AudioAnalysis(load_audio(meeting.audio.read(start, start + SAMPLE_RATE // 2)), meeting.runtime)
    for system in (DiarizationPipeline(name), DiarizationPipeline(name, num_speakers=3)):
        result = system(clip)
        assert count_speakers(result) == 1
        assert 0.3 < result.turns.end <= 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "other"}, "--system must be one of"),
        ({"num_speakers": 0}, "got --num-speakers 0"),
        ({"min_speakers": 3, "max_speakers": 2}, "got --min-speakers 3, --max-speakers 2"),
        ({"step": 0}, "--step"),
        ({"step": float("nan")}, "--step"),
        ({"name": "wespeaker", "step": 2.5}, "--step"),
        ({"name": "channels", "max_speakers": 2}, "--system channels does not support --max-speakers 2"),
        ({"threshold": 3}, "--threshold"),
        ({"name": "wespeaker", "threshold": 0.5}, "does not support --threshold 0.5"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(DercastError) as raised:
        DiarizationPipeline(**options)
    assert message in raised.value.cli_message


def test_the_audio_notes_are_copied_to_the_result(meeting):
    audio = load_audio(np.zeros(SAMPLE_RATE))
    audio.notes = ("a gap",)
    assert DiarizationPipeline()(AudioAnalysis(audio, meeting.runtime)).notes == ("a gap",)


def test_listing_the_systems_does_not_import_numpy():
    code = "import sys; from dercast.diarization import SYSTEMS; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def write_encoder(path, output):
    """Write a minimal model with WeSpeaker's shapes, which returns each band's maximum."""
    graph = helper.make_graph(
        [helper.make_node("ReduceMax", ["feats"], [output], axes=[1], keepdims=0)],
        "peaks",
        [helper.make_tensor_value_info("feats", TensorProto.FLOAT, ["batch", "frames", 80])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["batch", 80])],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


@each_system
def test_any_file_with_the_contract_is_an_embedder(name, meeting, tmp_path):
    result = DiarizationPipeline(name, write_encoder(tmp_path / "peaks.onnx", "embs"), STEPS[name])(meeting)
    assert result.embeddings.encoder.startswith("peaks@")
    assert np.linalg.norm(result.embeddings.vectors, axis=1) == pytest.approx(1)
    assert result.embeddings.vectors.shape[1] == 80
    assert str(result.system).endswith("with peaks")


def test_a_file_without_the_contract_is_rejected(meeting, example, tmp_path):
    for path, message in [
        (write_encoder(tmp_path / "other.onnx", "logits"), "not a speaker encoder"),
        (example, "not a speaker encoder"),
        (tmp_path / "absent.onnx", "no such embedder"),
    ]:
        with pytest.raises(DercastError, match=f"{path.name}: {message}"):
            DiarizationPipeline(embedder=path)(meeting)


@each_system
def test_a_real_onnx_encoder_separates_the_speakers(name, corpus, meeting, reference):
    # The count is specified, since the best threshold depends on the encoder and the speakers.
    system = DiarizationPipeline(
        name, corpus / "models" / "campplus-for-tests.onnx", STEPS[name], num_speakers=3
    )
    assert score_recording(reference, system(meeting).turns).der < MAX_DER
