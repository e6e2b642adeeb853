"""The sound that Chromium plays. Each second of the test audio is a tone whose frequency encodes its time."""

import base64
import io
import re
import statistics
import threading
from fractions import Fraction
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from constructed import build_estimate
from playwright.sync_api import expect

import dercast
from dercast.audio import load_audio
from dercast.estimation.results import TurnWithRisk

SAMPLE_RATE = 16_000
PERIOD_SECONDS = 72  # Exactly 2,000 MP3 frames.
BASE_HZ, STEP_HZ = 400, 40
START_ANALYSER = """audio => {
    const context = new AudioContext({ sampleRate: 16000 });
    const analyser = new AnalyserNode(context, { fftSize: 1024, smoothingTimeConstant: 0 });
    context.createMediaElementSource(audio).connect(analyser).connect(context.destination);
    const levels = new Float32Array(analyser.frequencyBinCount);
    window.frequencies = [];
    setInterval(() => {
        analyser.getFloatFrequencyData(levels);
        const peak = Math.max(...levels);
        if (!audio.paused && peak > -40) frequencies.push((levels.indexOf(peak) * 16000) / 1024);
    }, 10);
}"""


def synthesize_tones(seconds, first_tone=0):
    times = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    return 0.4 * np.sin(2 * np.pi * (BASE_HZ + STEP_HZ * (first_tone + times // 1)) * times)


def create_frame(samples):
    samples = np.atleast_2d(samples).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono" if len(samples) == 1 else "stereo")
    frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), 0
    return frame


def write_tracks(path, *tracks, codec="pcm_s16le"):
    with av.open(path, "w") as container:
        frames = list(map(create_frame, tracks))
        streams = [container.add_stream(codec, SAMPLE_RATE, layout=frame.layout) for frame in frames]
        for stream, frame in zip(streams, frames, strict=True):
            container.mux(stream.encode(frame) + stream.encode(None))
    return str(path)


def write_variable_bit_rate_mp3(path, period_count):
    """Encode one period, with noise in its first half to vary the bit rate, and repeat its frames."""
    samples = synthesize_tones(PERIOD_SECONDS)
    samples[: len(samples) // 2] += np.random.default_rng(0).normal(0, 0.05, len(samples) // 2)
    with av.open(path, "w") as container:
        options = {"flags": "+qscale", "global_quality": str(2 * 118), "reservoir": "0"}
        stream = container.add_stream("libmp3lame", SAMPLE_RATE, options, layout="mono")
        payloads = list(map(bytes, stream.encode(create_frame(samples)) + stream.encode(None)))[:2000]
        for index, payload in enumerate(payloads * period_count):
            packet = av.Packet(payload)
            packet.stream, packet.time_base = stream, Fraction(1, SAMPLE_RATE)
            packet.pts = packet.dts = 576 * index
            container.mux(packet)
    return str(path)


def build_turn_estimate(audio_path, seconds):
    turns = tuple(TurnWithRisk(second + 0.2, second + 0.8, "A", 0.5) for second in seconds)
    return build_estimate(audio=audio_path, duration=max(seconds) + 1.0, turns=turns, regions=())


def record_played_tones(page):
    """Click each turn, and return the second within the period that was heard."""
    if not page.evaluate("'frequencies' in window"):
        page.locator("h1").click()  # An AudioContext starts only after a user gesture.
        page.locator("audio").evaluate(START_ANALYSER)
    tones = []
    for button in page.locator(".item:visible").all():
        page.evaluate("frequencies.length = 0")
        button.click()
        page.wait_for_function("() => frequencies.length > 0 && document.querySelector('audio').paused")
        tones.append(round((statistics.median_high(page.evaluate("frequencies")) - BASE_HZ) / STEP_HZ))
    return tones


@pytest.fixture
def server_url(tmp_path):
    """A loopback server for `tmp_path`. Like `python -m http.server`, it ignores range requests."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


LONG_SECONDS = [341, 700, 1065, 1410]
EXPECTED_TONES = [second % PERIOD_SECONDS for second in LONG_SECONDS]


@pytest.fixture
def long_estimate(tmp_path):
    """Turns in a variable-bit-rate MP3 of 24 minutes."""
    return build_turn_estimate(write_variable_bit_rate_mp3(tmp_path / "long.mp3", 20), LONG_SECONDS)


def test_linked_variable_bit_rate_mp3_warns_and_plays_exactly_once_chosen(open_report, long_estimate):
    page = open_report([long_estimate])
    linked_tones = record_played_tones(page)
    expect(page.locator(".warning")).to_be_in_viewport()
    stated_error = float(re.search(r"up to ([\d.]+) s away", page.locator(".warning").inner_text())[1])
    assert 1 <= np.abs(np.subtract(linked_tones, EXPECTED_TONES)).max() <= stated_error + 0.5

    page.locator("input[type=file]").set_input_files(long_estimate.audio)
    expect(page.locator(".notice")).to_be_hidden()
    assert record_played_tones(page) == EXPECTED_TONES


def test_served_variable_bit_rate_mp3_plays_exactly(open_report, long_estimate, server_url):
    page = open_report([long_estimate], base_url=server_url)
    assert record_played_tones(page) == EXPECTED_TONES
    expect(page.locator(".notice")).to_be_hidden()


def test_embedded_audio_plays_exactly(open_report, tmp_path):
    audio_path = write_variable_bit_rate_mp3(tmp_path / "call.mp3", 5)
    page = open_report([build_turn_estimate(audio_path, [110, 341])], embed_audio=True)
    assert record_played_tones(page) == [38, 53]


@pytest.mark.parametrize(
    ("name", "codec"), [("a #1 100% é.wav", "pcm_s16le"), ("constant.mp3", "libmp3lame")]
)
@pytest.mark.parametrize("is_served", [False, True])
def test_linked_audio_plays_the_clicked_turn(open_report, tmp_path, server_url, name, codec, is_served):
    audio_path = write_tracks(tmp_path / name, synthesize_tones(60), codec=codec)
    page = open_report(
        [build_turn_estimate(audio_path, [17, 55])], base_url=server_url if is_served else None
    )
    assert record_played_tones(page) == [17, 55]
    expect(page.locator(".notice")).to_be_hidden()


def test_turn_beyond_the_audio_is_reported_and_not_played(open_report, tmp_path):
    page = open_report([build_turn_estimate(write_tracks(tmp_path / "short.wav", synthesize_tones(5)), [20])])
    page.locator(".item").click()
    expect(page.locator(".warning")).to_contain_text("cannot seek to 0:20.2")
    assert page.locator("audio").evaluate("audio => audio.played.length") == 0


def test_missing_linked_audio_can_be_chosen(open_report, tmp_path):
    page = open_report([build_turn_estimate(str(tmp_path / "moved.wav"), [3])])
    expect(page.locator(".notice")).to_contain_text("not at the linked path")
    expect(page.locator(".play-icon")).to_be_hidden()
    page.locator("input[type=file]").set_input_files(write_tracks(tmp_path / "copy.wav", synthesize_tones(5)))
    expect(page.locator(".play-icon")).to_be_visible()
    assert record_played_tones(page) == [3]


def test_space_pauses_and_resumes_a_turn_and_enter_restarts_it(open_report, tmp_path):
    audio_path = write_tracks(tmp_path / "call.wav", synthesize_tones(60))
    page = open_report([build_estimate(audio=audio_path, turns=(TurnWithRisk(5, 59, "A", 0.5),))])
    button, audio = page.locator(".item").first, page.locator("audio")
    button.press("Space")
    page.wait_for_function("() => document.querySelector('audio').currentTime > 5.3")
    audio.evaluate(
        "audio => { window.seekTimes = []; audio.onseeking = () => seekTimes.push(audio.currentTime) }"
    )
    for is_paused in (True, False):
        button.press("Space")
        expect(audio).to_have_js_property("paused", is_paused)
    assert audio.evaluate("audio => [audio.currentTime > 5.3, seekTimes]") == [True, []]
    button.press("Enter")
    page.wait_for_function("() => seekTimes.length && seekTimes[0] < 5.1")


@pytest.fixture(params=["channel", "track"])
def selection(request, tmp_path):
    """A file with tones 0 to 4 in channel or track 1 and 30 to 34 in the second, and the option's name."""
    first, second = synthesize_tones(5), synthesize_tones(5, first_tone=30)
    tracks = [np.stack([first, second])] if request.param == "channel" else [first, second]
    return write_tracks(tmp_path / "call.mka", *tracks, codec="flac"), request.param


def measure_embedded_power(report_path):
    """Return the embedded audio's power below and above 1 kHz: that of the first and the second selection."""
    encoded = re.search(r'id="audio-0">([^<]+)', report_path.read_text(encoding="utf-8"))[1]
    audio = load_audio(io.BytesIO(base64.b64decode(encoded)))
    power = np.abs(np.fft.rfft(audio.read(0, audio.sample_count))) ** 2
    return power[: len(power) // 8].sum(), power[len(power) // 8 :].sum()


def test_only_the_selected_audio_is_embedded(open_report, report_path, selection):
    audio_path, option = selection
    page = open_report([build_turn_estimate(audio_path, [2])], embed_audio=True, **{option: 2})
    assert record_played_tones(page) == [32]
    excluded_power, selected_power = measure_embedded_power(report_path)
    assert excluded_power < 1e-3 * selected_power


def test_linked_audio_that_differs_from_the_selection_warns(open_report, selection):
    audio_path, option = selection
    page = open_report([build_turn_estimate(audio_path, [2])], **{option: 2})
    expected = {"channel": "not only channel 2", "track": "one of this file's 2 audio tracks"}[option]
    expect(page.locator(".warning")).to_contain_text(expected)


@pytest.mark.parametrize("option", ["channel", "track"])
def test_estimate_embeds_only_the_selected_audio(report_path, tmp_path, speech, option):
    selected = np.fft.rfft(speech[: 5 * SAMPLE_RATE])
    selected[len(selected) // 10 :] = 0
    first, second = np.fft.irfft(selected), synthesize_tones(5, first_tone=30)
    tracks = [np.stack([first, second])] if option == "channel" else [first, second]
    audio_path = write_tracks(tmp_path / "call.mka", *tracks, codec="flac")
    dercast.estimate(audio_path, [(0.6, 4.9, "A")], report=report_path, embed_audio=True, **{option: 1})
    selected_power, excluded_power = measure_embedded_power(report_path)
    assert excluded_power < 1e-2 * selected_power
