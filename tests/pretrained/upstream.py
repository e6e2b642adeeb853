"""Record the upstream implementations' outputs for the example in upstream.json, beside this file.

Run it in a separate venv, without dercast, that has pyannote.audio, onnx, onnxruntime, av, speechmos,
silero-vad, Resemblyzer and webrtcvad-wheels:

    python tests/pretrained/upstream.py PATH/TO/segmentation-3.0.onnx
"""

import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "benchmarks" / "peers"))

from pyannote_pipeline import SAMPLE_RATE, OnnxSegmentation, PyanNet, load, np, torch  # noqa: E402

EXAMPLE = ROOT / "examples" / "meeting.mp3"
PACKAGES = ("pyannote.audio", "Resemblyzer", "silero-vad", "speechmos", "torchaudio", "webrtcvad-wheels")


def build_torch_segmentation(path):
    """Load the ONNX export's weights into pyannote's layers, because its checkpoint is gated."""
    import onnx

    graph = onnx.load(path).graph
    weights = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    model = PyanNet(lstm={"num_layers": 4})
    model.specifications = OnnxSegmentation(path).specifications
    model.build()
    state = {name: weights[name] for name in model.state_dict() if name in weights}
    products = [node.input[1] for node in graph.node if node.op_type == "MatMul"]
    for name, source in zip(("linear.0", "linear.1", "classifier"), products, strict=True):
        state[f"{name}.weight"] = weights[source].T
    for layer, node in enumerate(node for node in graph.node if node.op_type == "LSTM"):
        inner, recurrent, biases = (weights[name] for name in node.input[1:4])
        tensors = (inner, recurrent, *biases.chunk(2, dim=1))
        for name, tensor in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), tensors, strict=True):
            for suffix, direction in zip(("", "_reverse"), tensor, strict=True):
                i, o, f, g = direction.chunk(4)
                state[f"lstm.{name}_l{layer}{suffix}"] = torch.cat([i, f, g, o])
    missing = model.load_state_dict(state, strict=False).missing_keys
    assert all("filterbank" in name for name in missing), missing
    # The export contains the precomputed sinc filters.
    model.sincnet.conv1d[0].filterbank.filters = lambda: weights["/sincnet/conv1d.0/Concat_2_output_0"]
    return model.eval()


def run_segmentation(samples, path):
    from pyannote.audio.utils.powerset import Powerset

    model = build_torch_segmentation(path)
    scores = model(torch.from_numpy(samples[10 * SAMPLE_RATE : 20 * SAMPLE_RATE])[None, None])
    active = Powerset(3, 2).to_multilabel(scores)[0].int().numpy()
    return {
        "frame_step": model.receptive_field.step * SAMPLE_RATE,
        "frame_width": model.receptive_field.duration * SAMPLE_RATE,
        "probabilities": scores[0, ::20].exp(),
        "active": ["".join(map(str, speaker)) for speaker in active.T],
    }


def run_ge2e(samples):
    from resemblyzer import VoiceEncoder, audio

    mel = audio.wav_to_mel_spectrogram(audio.normalize_volume(samples, -30))
    return VoiceEncoder("cpu", verbose=False)(torch.from_numpy(np.stack([mel[250:410], mel[550:710]])))


def run_silero(samples):
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, wave = load_silero_vad(), torch.from_numpy(samples)
    timestamps = {
        str(threshold): get_speech_timestamps(wave, model, threshold=threshold) for threshold in (0.5, 0.18)
    }
    segments = {
        threshold: [[item["start"] / SAMPLE_RATE, item["end"] / SAMPLE_RATE] for item in values]
        for threshold, values in timestamps.items()
    }
    return {"probabilities": model.audio_forward(wave[None], SAMPLE_RATE)[0, ::10], **segments}


def run_webrtc(samples):
    import webrtcvad

    detector, pcm = webrtcvad.Vad(1), np.rint(samples * 32768).astype("<i2").tobytes()
    frames = (pcm[start : start + 960] for start in range(0, len(pcm) - 959, 960))
    return "".join(str(int(detector.is_speech(frame, SAMPLE_RATE))) for frame in frames)


def run_dnsmos(samples):
    from speechmos import dnsmos

    scores = {
        f"{a}-{b}": dnsmos.run(samples[a * SAMPLE_RATE : b * SAMPLE_RATE], SAMPLE_RATE)
        for a, b in ((2, 5), (5, 16))
    }
    return {
        clip: [values[f"{kind}_mos"] for kind in ("sig", "bak", "ovrl")] for clip, values in scores.items()
    }


def run_filterbank(samples):
    """The call that WeSpeaker makes."""
    from torchaudio.compliance import kaldi

    wave = torch.from_numpy(samples[SAMPLE_RATE : 3 * SAMPLE_RATE])[None] * 32768
    bands = kaldi.fbank(wave, num_mel_bins=80, dither=0.0, window_type="hamming", use_energy=False)
    return (bands - bands.mean(dim=0))[::50]


@torch.no_grad()
def main():
    samples = load(EXAMPLE)["waveform"][0].numpy()
    results = {
        "example_sha256": hashlib.sha256(EXAMPLE.read_bytes()).hexdigest(),
        "versions": {name: version(name) for name in PACKAGES},
        "segmentation": run_segmentation(samples, sys.argv[1]),
        **{
            run.__name__.removeprefix("run_"): run(samples)
            for run in (run_ge2e, run_silero, run_webrtc, run_dnsmos, run_filterbank)
        },
    }

    def round_array(array):
        return np.asarray(array, np.float64).round(4).tolist()

    lines = (f'"{name}": {json.dumps(value, default=round_array)}' for name, value in results.items())
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
