import gc
import io
import os
import socket
import struct
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from media import Pipe, encode_audio, read_all_samples

from dercast.audio import SAMPLE_RATE, AudioBuffer, buffer, find_audio_files, limits, load_audio
from dercast.core.errors import DercastError

FRAGMENTED = {"options": {"movflags": "frag_keyframe+empty_moov", "frag_duration": "1000000"}}
# Each with its minimum signal-to-noise ratio, in dB.
FORMATS = {
    "8-bit": (("wav", "pcm_u8"), {}, 20),
    "16-bit": (("wav", "pcm_s16le"), {}, 70),
    "24-bit": (("wav", "pcm_s24le", 96_000), {}, 25),
    "32-bit": (("wav", "pcm_s32le", 44_100), {}, 25),
    "float": (("wav", "pcm_f32le"), {}, 90),
    "double": (("wav", "pcm_f64le"), {}, 90),
    "mu-law": (("wav", "pcm_mulaw", 8_000), {}, 10),
    "adpcm": (("wav", "adpcm_ima_wav"), {}, 15),
    "rf64": (("wav",), {"options": {"rf64": "always"}}, 70),
    "w64": (("w64",), {}, 70),
    "aiff": (("aiff", "pcm_s16be"), {}, 70),
    "au": (("au", "pcm_s16be"), {}, 70),
    "caf": (("caf",), {}, 70),
    "flac": (("flac", "flac", 48_000), {}, 25),
    "wavpack": (("wv", "wavpack"), {}, 20),
    "mp3": (("mp3", "libmp3lame", 44_100), {}, 15),
    "m4a": (("ipod", "aac", 44_100), {}, 15),
    "alac": (("ipod", "alac"), {}, 70),
    "opus": (("ogg", "libopus", 48_000), {}, 10),
    "mp4": (("mp4", "aac", 48_000), {"video": 10}, 15),
    "webm": (("webm", "libopus", 48_000), {"video": 10}, 10),
    "streamed webm": (("webm", "libopus", 48_000), {"streamed": True}, 10),
    "streamed flac": (("flac", "flac"), {"streamed": True}, 70),
    "mka": (("matroska", "flac"), {}, 70),
}
# These do not record their encoder's delay, so only their length can be compared.
FORMATS_WITH_DELAY = {
    "bare mp3": (("mp3", "libmp3lame"), {"options": {"write_xing": "0"}}, None),
    "adts": (("adts", "aac", 44_100), {}, None),
    "fragmented mp4": (("mp4", "aac", 44_100), FRAGMENTED, None),
    "wma": (("asf", "wmav2", 44_100), {"b": "64000"}, None),
    "avi": (("avi", "libmp3lame", 44_100), {"video": 10}, None),
}


def load_bytes(content, **options):
    return load_audio(io.BytesIO(content), **options)


def compute_snr(audio, expected):
    error = audio.read(0, len(expected)) - expected
    return 10 * np.log10(np.sum(expected**2) / (np.sum(error**2) + 1e-20))


@pytest.mark.parametrize("format_name", FORMATS | FORMATS_WITH_DELAY)
def test_a_complete_file_is_decoded_and_a_truncated_one_is_rejected(format_name, speech):
    args, options, min_snr = (FORMATS | FORMATS_WITH_DELAY)[format_name]
    content = encode_audio(speech, *args, **options)
    audio = load_bytes(content)
    assert audio.duration == pytest.approx(6, abs=0.15)
    assert min_snr is None or compute_snr(audio, speech) > min_snr
    assert (audio.notes, audio.start_time < 0.15) == ((), True)
    for fraction in (0.31, 0.52, 0.9):
        with pytest.raises(DercastError, match="truncated"):
            load_bytes(content[: int(fraction * len(content))])


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF, 32_000, 6 * 32_000 + 44])
def test_a_wav_with_a_stale_length_is_read_to_its_end(length, speech):
    head, _, rest = encode_audio(speech).partition(b"data")
    assert load_bytes(head + b"data" + struct.pack("<I", length) + rest[4:]).sample_count == len(speech)


@pytest.mark.parametrize("tag", [b"TAG" + bytes(125), b"APETAGEX" + b"Title\0words" * 100])
@pytest.mark.parametrize("format_name", ["16-bit", "mp3", "bare mp3", "flac", "opus", "m4a"])
def test_trailing_tags_are_ignored(format_name, tag, speech):
    args, options, _ = (FORMATS | FORMATS_WITH_DELAY)[format_name]
    content = encode_audio(speech, *args, **options)
    assert load_bytes(content + tag).sample_count == load_bytes(content).sample_count


def build_chunk(chunk_id, size):
    return chunk_id + struct.pack("<I", size) + np.random.default_rng(0).bytes(size)


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_u8"])
@pytest.mark.parametrize("is_in_riff_size", [True, False])
@pytest.mark.parametrize(
    "trailer",
    [
        build_chunk(b"_PMX", 8000),
        build_chunk(b"cu  ", 301) + b"\0" + build_chunk(b"_PMX", 8000),
        build_chunk(b"LIST", 1000) + bytes(4096),
        bytes(100) + build_chunk(b"iXML", 5001),
        b"ID3\4\0" + bytes(3000),
    ],
    ids=["XMP", "two chunks", "padding after", "padding before", "ID3"],
)
def test_metadata_after_wav_samples_is_not_decoded(trailer, is_in_riff_size, codec, speech):
    content = encode_audio(speech[:16_001], "wav", codec)
    riff_size = len(content) - 8 + len(trailer) * is_in_riff_size
    assert load_bytes(b"RIFF" + struct.pack("<I", riff_size) + content[8:] + trailer).sample_count == 16_001


def test_a_truncated_trailing_chunk_is_not_decoded(speech):
    content = encode_audio(speech) + build_chunk(b"_PMX", 8000)
    assert load_bytes(b"RIFF" + struct.pack("<I", len(content) - 8) + content[8:-4000]).sample_count == len(
        speech
    )


@pytest.mark.parametrize("first_bytes", [b"abcdefgh", b"abcd\x10\0\0\0" + b"\xf0" * 40])
def test_samples_that_resemble_a_chunk_header_do_not_end_a_wav(first_bytes, speech):
    header, _, body = encode_audio(speech).partition(b"data")
    content = header + b"data" + bytes(4) + first_bytes + body[4 + len(first_bytes) :]
    assert load_bytes(content).sample_count == len(speech)


def test_tags_in_another_encoding_are_ignored(speech):
    content = encode_audio(speech, tags={"title": "cafe!"}).replace(b"cafe!", b"caf\xe9!")
    assert load_bytes(content).sample_count == len(speech)


def test_a_variable_rate_mp3_without_a_header_is_not_checked_against_an_estimated_duration(speech):
    quiet_start = np.r_[np.zeros(4 * SAMPLE_RATE), speech]
    content = encode_audio(quiet_start, "mp3", "libmp3lame", 44_100, streamed=True, abr="1", b="128000")
    assert load_bytes(content).duration == pytest.approx(10, abs=0.1)


def test_concatenated_files_may_change_their_rate_and_channels(speech):
    first = encode_audio([speech, speech], "adts", "aac", 44_100)
    audio = load_bytes(first + encode_audio(speech, "adts", "aac", 22_050))
    assert audio.duration == pytest.approx(12, abs=0.2)
    assert audio.read(7 * SAMPLE_RATE, 12 * SAMPLE_RATE).std() > speech.std() / 2


@pytest.mark.parametrize("format_name", ["mp3", "opus", "flac"])
def test_concatenated_files_are_read_completely(format_name, speech):
    args, options, _ = FORMATS[format_name]
    assert load_bytes(2 * encode_audio(speech, *args, **options)).duration == pytest.approx(12, abs=0.15)


@pytest.mark.parametrize("format_name", ["mp3", "m4a", "flac", "opus", "mka"])
def test_corruption_in_the_middle_is_an_error_or_a_note(format_name, speech):
    args, options, _ = FORMATS[format_name]
    content = bytearray(encode_audio(speech, *args, **options))
    fifth = len(content) // 5
    content[2 * fifth : 3 * fifth] = bytes(fifth)
    try:
        audio = load_bytes(content)
    except DercastError as error:
        assert "corrupt" in str(error)
    else:
        assert audio.duration == pytest.approx(6, abs=0.1)
        assert "missing" in audio.notes[0]


def test_a_gap_in_the_timestamps_is_silence(speech):
    audio = load_bytes(encode_audio(speech, "matroska", "flac", gap=(1, 3), frame_size="320"))
    assert not audio.read(int(1.1 * SAMPLE_RATE), int(2.9 * SAMPLE_RATE)).any()
    np.testing.assert_allclose(
        audio.read(3 * SAMPLE_RATE, 6 * SAMPLE_RATE), speech[3 * SAMPLE_RATE :], atol=1e-4
    )
    assert audio.notes == ("1.98 s of the audio are missing, and were treated as silence",)


def test_time_starts_with_the_first_video_or_audio_frame(speech):
    late = load_bytes(encode_audio(speech, "matroska", "flac", start=2, video=8))
    assert compute_snr(late, np.r_[np.zeros(2 * SAMPLE_RATE), speech]) > 70
    assert (late.start_time, late.notes) == (pytest.approx(2), ())
    audio_only = load_bytes(encode_audio(speech, "matroska", "flac", start=3600))
    assert compute_snr(audio_only, speech) > 70
    assert audio_only.start_time == 0
    mp4 = load_bytes(encode_audio(speech, "mp4", "aac", 48_000, start=4, video=10))
    assert mp4.start_time == pytest.approx(4, abs=0.03)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_non_finite_samples_are_rejected(value, rate, speech):
    samples = speech.copy()
    samples[3 * SAMPLE_RATE] = value
    with pytest.raises(DercastError, match=r"NaN or infinite samples near 3\.0 s"):
        load_bytes(encode_audio(samples, "wav", "pcm_f32le", rate))
    with pytest.raises(DercastError, match="NaN or infinite"):
        load_audio(samples, sample_rate=rate)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.wav", None, "no such file"),
        ("empty.wav", b"", "is empty"),
        ("notes.wav", b"Minutes of the meeting\n" * 100, "not an audio file"),
        ("notes.mp3", b"<html>Please sign in</html>\n" * 100, "not an audio file"),
        ("random.mp3", np.random.default_rng(0).bytes(100_000), "not an audio file|corrupt"),
        ("lines.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n", "no audio track"),
        ("header.wav", encode_audio(np.zeros(1))[:-2], "no audio samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_files_get_one_line_with_the_name_and_a_remedy(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(DercastError, match=rf"{name}: .*({cause}).*; \w") as raised:
        load_audio(tmp_path / name)
    assert "\n" not in str(raised.value)


def test_a_changed_byte_gives_audio_or_a_dercast_error(speech):
    rng, outcomes = np.random.default_rng(0), set()
    for args, options, _ in (FORMATS | FORMATS_WITH_DELAY).values():
        content = np.frombuffer(encode_audio(speech[:4000], *args, **options), np.uint8)
        for _ in range(8):
            changed = content.copy()
            changed[rng.integers(200)] = rng.integers(256)
            try:
                outcomes.add(bool(np.isfinite(load_bytes(changed.tobytes()).rms)))
            except DercastError:
                outcomes.add("rejected")
    assert outcomes == {True, "rejected"}


def test_playlists_open_no_other_file_or_address(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(encode_audio(speech, "mp3", "libmp3lame"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.mp3"
        stream = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
        for text in (
            "ffconcat version 1.0\nfile other.mp3\n",
            stream.format("other.mp3"),
            stream.format(address),
        ):
            for name in ("list.m3u8", "list.wav"):
                (tmp_path / name).write_text(text)
                with pytest.raises(DercastError, match="not an audio file"):
                    load_audio(name)
        for name in (address, "concat:other.mp3|other.mp3"):
            with pytest.raises(DercastError, match=r"no such file|cannot be read"):
                load_audio(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["会議 Überblick.WAV", "100%d #1.Wav", "no extension", "mislabelled.mp3"])
def test_any_file_name_is_accepted(name, speech, tmp_path):
    (tmp_path / name).write_bytes(encode_audio(speech))
    audio = load_audio(tmp_path / name)
    assert (audio.name, audio.sample_count) == (str(tmp_path / name), len(speech))


def test_file_objects_need_not_seek_and_are_left_open(speech):
    content = encode_audio(speech, "ipod", "aac")
    file_at_end = io.BytesIO()
    file_at_end.write(content)
    for file in (Pipe(content), file_at_end):
        assert compute_snr(load_audio(file), speech) > 15
        assert not file.closed
    for invalid_source in (io.StringIO("text"), [0.0, 0.1]):
        with pytest.raises(DercastError, match="binary mode"):
            load_audio(invalid_source)


def test_arrays_of_any_usual_type_shape_and_rate(speech):
    pair = np.stack([speech, speech])
    pcm = np.rint(speech * 2**15)
    for array in (speech.astype(float), pair, pair.T, pcm.astype(np.int16), pcm.astype(np.int32) << 16):
        assert compute_snr(load_audio(array), speech) > 70
    tone = np.sin(2 * np.pi * 440 * np.arange(10 * 44_100) / 44_100)
    for array in (tone, np.stack([tone] * 3)):
        audio = load_audio(array, sample_rate=44_100)
        assert audio.sample_count == 10 * SAMPLE_RATE
        assert compute_snr(audio, np.sin(2 * np.pi * 440 * np.arange(10 * SAMPLE_RATE) / SAMPLE_RATE)) > 50


def test_floats_far_above_full_scale_are_normalized(speech):
    assert np.abs(read_all_samples(load_audio(speech * 2**15))).max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("array", "rate", "cause"),
    [
        (np.zeros(0), None, "no audio samples"),
        (np.zeros((2, 0)), 8000, "no audio samples"),
        (np.zeros((2, 2, 2)), None, "3-dimensional"),
        (np.zeros(100, np.int64), None, "int64"),
        (np.zeros(100), 16, "sample rate of 16 Hz"),
        (np.zeros((80, 3000)), None, "80 channels"),
        (np.broadcast_to(np.float32(0), 25 * 3600 * SAMPLE_RATE), None, "24 hours"),
    ],
)
def test_invalid_arrays_are_rejected(array, rate, cause):
    with pytest.raises(DercastError, match=cause):
        load_audio(array, sample_rate=rate)


def test_an_overlong_file_is_rejected_by_its_header_or_on_reaching_the_limit(speech, monkeypatch):
    content = bytearray(encode_audio(speech, "flac", "flac"))
    content[22:26] = struct.pack(">I", 25 * 3600 * SAMPLE_RATE)
    with pytest.raises(DercastError, match="limit of 24 hours"):
        load_bytes(content)
    monkeypatch.setattr(limits, "MAX_AUDIO_SECONDS", 4)
    with pytest.raises(DercastError, match="longer than the limit"):
        load_bytes(encode_audio(speech, "webm", "libopus", 48_000, streamed=True))


def test_long_audio_is_spooled_and_its_temporary_files_are_removed(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(buffer, "MAX_MEMORY_BYTES", 1 << 20)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tracemalloc.start()
    audio = AudioBuffer((speech for _ in range(100)), "long")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * speech.nbytes
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(audio.read, *([(n + end) * len(speech) for n in range(100)] for end in (0, 1)))
        assert all(np.array_equal(part, speech) for part in parts)
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        del audio
        gc.collect()
    assert not caught_warnings
    assert not list(tmp_path.iterdir())


def test_reading_pads_with_zeros_until_closed():
    with load_audio(np.array([0.5, -0.5])) as audio:
        assert audio.read(-1, 3).tolist() == [0, 0.5, -0.5, 0]
        assert audio.rms == 0.5
    with pytest.raises(ValueError, match="closed"):
        audio.read(0, 1)


def test_directories_yield_their_media_files_in_order(tmp_path):
    for name in (
        "b.WAV",
        "a/z.Mp3",
        "a/notes.txt",
        "a/._z.Mp3",
        ".trash/old.wav",
        "c.wav/d.opus",
        "e/e.rttm",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    if os.name == "posix":
        (tmp_path / "a" / "loop").symlink_to(tmp_path)
    paths = [
        path.relative_to(tmp_path).as_posix() for path in find_audio_files([tmp_path, tmp_path / "x.bin"])
    ]
    assert paths == ["a/z.Mp3", "b.WAV", "c.wav/d.opus", "x.bin"]
    with pytest.raises(DercastError, match="no audio files"):
        list(find_audio_files([tmp_path / "e"]))


def test_finding_audio_does_not_import_the_decoder():
    subprocess.run(
        [sys.executable, "-c", "import sys, dercast.audio; sys.exit('av' in sys.modules)"], check=True
    )
