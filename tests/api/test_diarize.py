import shutil
from pathlib import Path

import pytest
from media import encode_audio

import dercast
from dercast.formats import WRITABLE_FORMATS, read_turns


def test_the_command_writes_what_the_function_returns(write_calls, cli):
    write_calls("my call")
    status, out, _ = cli("diarize", "calls", "--output", "out", "--system", "pyannote", "--step", "2.5")
    assert status == 0
    assert "pyannote recipe with ge2e" in out
    turns = dercast.diarize("calls/my call.wav", system="pyannote", step=2.5).turns
    [written] = read_turns("out/my call.rttm").values()
    assert len(turns)
    assert written.speakers == turns.speakers
    assert written.segments == pytest.approx(turns.segments)


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
def test_every_format_is_written_and_resumed(write_calls, format):
    write_calls("a")
    first, second = (next(dercast.diarize_many("calls", output="out", format=format)) for _ in range(2))
    assert first.path == second.path == Path("out", "a" + WRITABLE_FORMATS[format])
    assert (first.resumed, second.resumed) == (False, True)
    assert second.diarization.turns.segments == pytest.approx(first.diarization.turns.segments, abs=1e-3)


def test_only_what_changed_is_list_recomputed_ids(write_calls):
    def list_recomputed_ids(**options):
        return sorted(r.id for r in dercast.diarize_many("calls", output="out", **options) if not r.resumed)

    write_calls("a", "b", "c")
    assert list_recomputed_ids() == ["a", "b", "c"]
    write_calls("a", first_index=9)
    Path("out/b.rttm").unlink()
    assert list_recomputed_ids() == ["a", "b"]
    assert list_recomputed_ids() == []
    assert list_recomputed_ids(num_speakers=1) == ["a", "b", "c"]


def test_a_reference_or_a_corrected_file_is_not_overwritten(write_calls, cli):
    write_calls("a", "b", "c")
    cli("diarize", "calls/a.wav", "--output", "out")
    for name in "ab":
        shutil.copy(f"vendor/{name}.rttm", "out")
    status, out, err = cli("diarize", "calls", "--output", "out")
    assert (status, err.count("--overwrite"), "c.rttm" in out) == (1, 2, True)
    assert all(Path(f"out/{n}.rttm").read_bytes() == Path(f"vendor/{n}.rttm").read_bytes() for n in "ab")
    assert cli("diarize", "calls", "--output", "out", "--overwrite")[0] == 0
    assert Path("out/a.rttm").read_bytes() != Path("vendor/a.rttm").read_bytes()


def test_another_days_recording_with_the_same_id_is_not_overwritten(write_calls, cli):
    write_calls("a", directory="monday")
    write_calls("a", directory="tuesday", first_index=5)
    assert cli("diarize", "monday", "--output", "out")[0] == 0
    status, _, err = cli("diarize", "tuesday", "--output", "out")
    assert (status, "monday" in err) == (1, True)


def test_one_bad_file_is_reported_and_the_run_continues(write_calls, cli):
    write_calls("a", "c")
    Path("calls/b.wav").write_text("not audio")
    status, _, err = cli("diarize", "calls", "--output", "out")
    assert (status, len(err.splitlines()), "b.wav" in err) == (1, 1, True)
    assert sorted(file.name for file in Path("out").glob("*.rttm")) == ["a.rttm", "c.rttm"]


def test_the_function_for_one_recording_takes_arrays_and_not_directories(write_calls, speech):
    write_calls("a")
    assert len(dercast.diarize(speech[:64_000], sample_rate=16_000).turns)
    with pytest.raises(dercast.DercastError, match="diarize_many"):
        dercast.diarize("calls")
    with pytest.raises(dercast.DercastError, match=r"missing\.wav"):
        dercast.diarize("missing.wav")


def test_ids_make_distinct_files_inside_the_directory(write_calls):
    write_calls("a", "b")
    Path("m.csv").write_text("audio,id\ncalls/a.wav,../x\n")
    [result] = dercast.diarize_many(manifest="m.csv", output="out")
    assert result.path.resolve().parent == Path("out").resolve()
    Path("m.csv").write_text("audio,id\ncalls/a.wav,x\ncalls/b.wav,X\n")
    with pytest.raises(dercast.DercastError, match="case"):
        dercast.diarize_many(manifest="m.csv", output="out")


def test_a_reused_id_keeps_the_other_recordings_file_after_its_audio_is_deleted(write_calls, cli):
    write_calls("a")
    cli("diarize", "calls", "--output", "out")
    saved = Path("out/a.rttm").read_bytes()
    Path("calls/a.wav").unlink()
    write_calls("a", directory="tuesday", first_index=5)
    shutil.move("tuesday/a.wav", "calls/a.mp3")
    status, _, err = cli("diarize", "calls", "--output", "out")
    assert (status, "--overwrite" in err, Path("out/a.rttm").read_bytes()) == (1, True, saved)


def test_unreachable_audio_keeps_its_saved_file(write_calls, cli):
    write_calls("a")
    cli("diarize", "calls/a.wav", "--output", "out")
    saved = Path("out/a.rttm").read_bytes()
    Path("calls").rename("unmounted")
    cli("diarize", "calls/a.wav", "--output", "out")
    assert Path("out/a.rttm").read_bytes() == saved


@pytest.mark.parametrize(
    ("manifest", "flags", "protected_path"),
    [
        ("m.csv", ["--output", "vendor"], "vendor/a.rttm"),
        ("a.csv", ["--output", ".", "--format", "csv"], "a.csv"),
    ],
)
def test_a_manifest_and_its_files_are_never_replaced(write_calls, cli, manifest, flags, protected_path):
    write_calls("a")
    Path(manifest).write_text("audio,hypothesis\ncalls/a.wav,vendor/a.rttm\n")
    content = Path(protected_path).read_bytes()
    assert cli("diarize", manifest, *flags, "--overwrite")[0] == 1
    assert Path(protected_path).read_bytes() == content


def test_a_recordings_notes_reach_a_resumed_run(write_calls, speech, cli):
    Path("gap.mka").write_bytes(
        encode_audio(speech[:96_000], "matroska", "flac", gap=(1, 3), frame_size="320")
    )
    first, second = (next(dercast.diarize_many("gap.mka", output="out")) for _ in range(2))
    assert (second.resumed, len(first.diarization.notes)) == (True, 1)
    assert second.diarization.notes == first.diarization.notes
    assert f"gap: {first.diarization.notes[0]}" in cli("diarize", "gap.mka", "--output", "out")[2]
