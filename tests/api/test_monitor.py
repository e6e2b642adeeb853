import json
import subprocess
import sys
import threading

import numpy as np
import pytest
from faults import SIGNAL_FAULTS
from media import Pipe, encode_audio, encode_tracks

import dercast
from dercast.audio import SAMPLE_RATE


@pytest.fixture(scope="module")
def samples(speech):
    return SIGNAL_FAULTS["echo"](speech[: 14 * SAMPLE_RATE]) / 2


def convert_to_pcm(samples):
    return np.rint(32768 * samples).astype("<i2").tobytes()


def list_events(source, **keywords):
    events = dercast.monitor(source, estimate_interval=0, **keywords)
    return [(event.event, event.time, event.cause, event.channel) for event in events]


def test_every_kind_of_source_gives_the_same_events(samples, tmp_path):
    (tmp_path / "call.wav").write_bytes(encode_audio(samples))
    (tmp_path / "call.raw").write_bytes(convert_to_pcm(samples))
    expected = list_events(tmp_path / "call.wav")
    assert [cause for _, _, cause, _ in expected] == ["echo"]
    assert list_events(tmp_path / "call.raw", sample_rate=SAMPLE_RATE) == expected
    assert list_events(Pipe(encode_audio(samples, rate=48_000, streamed=True))) == expected
    assert list_events(Pipe(encode_audio(samples, "ogg", "libopus", streamed=True))) == expected


def test_track_is_selected(samples, speech):
    content = encode_tracks([{"samples": speech[: len(samples)]}, {"samples": samples}])
    assert [len(list_events(Pipe(content), track=track)) for track in (1, 2)] == [0, 1]
    with pytest.raises(dercast.DercastError, match="pass `track`"):
        list_events(Pipe(content))


@pytest.mark.parametrize("is_raw", [True, False])
def test_alert_is_printed_while_the_pipe_is_open(is_raw, samples):
    command = [sys.executable, "-m", "dercast", "monitor", "-", "--json", "--estimate-interval", "0"]
    command += ["--sample-rate", "16000"] if is_raw else []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(convert_to_pcm(samples) if is_raw else encode_audio(samples, streamed=True))
        process.stdin.flush()
        line = process.stdout.readline()
        watchdog.cancel()
        process.stdin.close()
        assert process.wait() == 0
    assert list(json.loads(line)) == ["event", "time", "cause", "channel", "message"]


def test_terminal_output_says_what_to_do(samples, cli, tmp_path):
    (tmp_path / "call.wav").write_bytes(encode_audio(samples))
    status, output, _ = cli("monitor", tmp_path / "call.wav")
    assert status == 0
    for expected in ("alert echo on channel 1.", "Use headphones", "estimate Expect a DER"):
        assert expected in " ".join(output.split())


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("absent.wav", [], "no such file"),
        ("call.wav", ["--sample-rate", 8000], "omit --sample-rate 8000"),
        ("call.wav", ["--channels", 2], "pass --sample-rate too"),
        ("call.wav", ["--expect", "hum"], "--expect must be one of"),
        ("empty.raw", ["--sample-rate", 8000], "contains no audio samples"),
    ],
)
def test_invalid_input_is_explained(name, options, expected, cli, tmp_path):
    (tmp_path / "call.wav").write_bytes(encode_audio(np.zeros(1000)))
    (tmp_path / "empty.raw").touch()
    status, _, error = cli("monitor", tmp_path / name, *options)
    assert status == 1
    assert expected in error


def test_raw_pcm_without_sample_rate_is_explained(samples):
    with pytest.raises(dercast.DercastError, match="for raw PCM, pass `sample_rate`"):
        list_events(Pipe(convert_to_pcm(samples)))
