import io
import json

import numpy as np
import pytest
from av.stream import Disposition
from media import Pipe, encode_audio, encode_tracks, read_all_samples

import dercast
from dercast import DercastError
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.intervals import contains_times


def load_tracks(*tracks, container="matroska", **options):
    tracks = [track if isinstance(track, dict) else {"samples": track} for track in tracks]
    return load_audio(Pipe(encode_tracks(tracks, container)), **options)


def compute_correlation(audio, expected):
    return np.corrcoef(audio.read(0, len(expected)), expected)[0, 1]


@pytest.mark.parametrize("track", [None, "all"])
@pytest.mark.parametrize(("container", "codec"), [("matroska", "flac"), ("mp4", "aac")])
def test_one_speaker_per_track_is_mixed_with_a_note(track, container, codec, call_channels, speech):
    tracks = [{"samples": [samples, samples], "codec": codec} for samples in call_channels]
    audio = load_tracks(*tracks, container=container, track=track)
    assert compute_correlation(audio, speech) > 0.98
    assert audio.rms == pytest.approx(speech.std(), rel=0.1)
    assert (audio.track_count, audio.has_separate_channels) == (2, True)
    [note] = audio.notes
    assert "tracks 1 and 2" in note and "--track" in note


def test_track_selects_one_from_1(call_channels):
    for number, expected in enumerate(call_channels, 1):
        audio = load_tracks(*call_channels, track=number)
        np.testing.assert_allclose(read_all_samples(audio), expected, atol=1e-4)
        assert (audio.track_count, audio.notes) == (2, ())


@pytest.mark.parametrize("track", [0, 3, -1, "first", 1.5])
def test_an_invalid_track_is_rejected(track, call_channels):
    with pytest.raises(DercastError, match=f"track.*{track}") as raised:
        load_tracks(*call_channels, track=track)
    assert (raised.value.code, raised.value.parameter) == ("invalid_parameter", "track")


def test_a_source_with_one_track_accepts_track_1_and_all(speech):
    for source in (speech, io.BytesIO(encode_audio(speech))):
        assert load_audio(source, track=1).sample_count == load_audio(source, track="all").sample_count
        with pytest.raises(DercastError, match="no audio track 2"):
            load_audio(source, track=2)


@pytest.mark.parametrize("delay", [0, 23, 1024, -700, 8000])
@pytest.mark.parametrize("codec", ["flac", "aac", "libopus"])
def test_a_duplicate_track_is_dropped(delay, codec, call_channels, speech):
    duplicate = -0.5 * (np.r_[np.zeros(delay), speech] if delay >= 0 else speech[-delay:])
    audio = load_tracks(call_channels, {"samples": duplicate, "codec": codec, "language": "deu"})
    assert np.array_equal(read_all_samples(audio), read_all_samples(load_tracks(call_channels)))
    assert (audio.has_separate_channels, audio.notes) == (True, ())


@pytest.mark.parametrize("noise_level", [0, 0.01])
def test_a_default_track_without_speech_is_dropped(noise_level, speech):
    noise = np.random.default_rng(0).normal(0, noise_level, len(speech))
    audio = load_tracks({"samples": noise, "disposition": Disposition.default}, speech)
    np.testing.assert_allclose(read_all_samples(audio), speech, atol=1e-4)


def test_a_mix_track_with_its_delayed_stems_has_no_echo(call_channels, speech):
    audio = load_tracks(speech, *(np.r_[np.zeros(900), stem] for stem in call_channels))
    assert compute_correlation(audio, speech) > 0.999
    assert audio.sample_count == len(speech)


def test_a_brief_speaker_on_an_otherwise_duplicate_track_is_kept(call_channels):
    shared, reply = np.tile(call_channels[0], 20), call_channels[1][-SAMPLE_RATE:]
    audio = load_tracks(np.r_[shared, 0 * reply], np.r_[shared, reply])
    assert np.corrcoef(audio.read(len(shared), audio.sample_count), reply)[0, 1] > 0.99


def test_tracks_share_one_timeline(call_channels, speech):
    first, second = call_channels[0][: 3 * SAMPLE_RATE], call_channels[1][3 * SAMPLE_RATE :]
    tracks = first, {"samples": second, "start": 3}
    mix = load_tracks(*tracks)
    assert compute_correlation(mix, speech) > 0.999
    assert (mix.start_time, load_tracks(*tracks, track=2).start_time) == (0, pytest.approx(3))


@pytest.mark.parametrize("tags", [{"language": "deu"}, {"disposition": Disposition.comment}], ids=str)
def test_alternative_tracks_require_a_choice(tags, call_channels, speech):
    tracks = {"samples": call_channels[0], "language": "eng"}, {"samples": call_channels[1], **tags}
    with pytest.raises(DercastError, match="tracks 1 and 2") as raised:
        load_tracks(*tracks)
    assert raised.value.code == "ambiguous_track"
    assert "--track" in raised.value.cli_message
    assert compute_correlation(load_tracks(*tracks, track="all"), speech) > 0.999


@pytest.mark.parametrize("fault", ["unknown codec", "invalid packets"])
@pytest.mark.parametrize("index", [0, 1])
def test_an_undecodable_track_is_skipped_with_a_note(fault, index, speech):
    tracks = [{"samples": speech}]
    corrupt_after = -1 if fault == "invalid packets" else np.inf
    tracks.insert(index, {"samples": speech[::-1], "codec": "mp2", "corrupt_after": corrupt_after})
    content = encode_tracks(tracks)
    if fault == "unknown codec":
        content = content.replace(b"A_MPEG/L2", b"A_UNKNOWN")
    audio = load_audio(io.BytesIO(content))
    assert compute_correlation(audio, speech) > 0.999
    assert audio.notes == (f"audio track {index + 1} cannot be decoded, and was skipped",)
    with pytest.raises(DercastError, match=r"cannot be decoded|corrupt"):
        load_audio(io.BytesIO(content), track=index + 1)


def test_a_partly_corrupt_track_is_an_error_that_names_it(call_channels):
    tracks = call_channels[0], {"samples": call_channels[1], "codec": "mp2", "corrupt_after": 4}
    with pytest.raises(DercastError, match=r"truncated.*audio track 2 of 2"):
        load_tracks(*tracks)
    assert load_tracks(*tracks, track=1).duration == pytest.approx(6)


def test_channel_applies_to_each_track(call_channels, speech):
    excluded = speech[::-1]
    audio = load_tracks([call_channels[0], excluded], [call_channels[1], excluded], channel=1)
    assert compute_correlation(audio, speech) > 0.999


def test_a_correct_hypothesis_of_two_tracks_is_estimated_as_on_their_mix(example, cli, tmp_path):
    reference, samples = example.with_suffix(".rttm"), read_all_samples(load_audio(example))
    [turns] = dercast.convert(reference).values()
    first_speaker = turns.get_speaker_segments()[turns.speakers[0]]
    is_first = contains_times(first_speaker, np.arange(len(samples)) / SAMPLE_RATE)
    path = tmp_path / "meeting.mka"
    path.write_bytes(encode_tracks([{"samples": samples * is_first}, {"samples": samples * ~is_first}]))
    status, stdout, _ = cli("estimate", path, "--hypothesis", reference, "--json")
    result = json.loads(stdout)
    assert (status, result["der"]) == (0, pytest.approx(dercast.estimate(example, reference).der, abs=0.01))
    assert any("tracks 1 and 2" in note for note in result["notes"])
    assert len(set(dercast.diarize(path, track=1).turns.speakers)) == 1
