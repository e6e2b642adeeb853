import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from dercast import DercastError
from dercast.estimation.result_file import SavedEstimate, read_results
from dercast.execution.checkpoint import FileCache, OutputDirectory, Provenance, ResultCheckpoint
from dercast.utils.output_files import OutputGuard

RESULTS = Path("results.jsonl")


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_audio(name, content=b"1"):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content * 100_000)
    return path


def make_result(provenance, der=0.1, status="ok", recording_id="a"):
    der = der if status == "ok" else None
    return SavedEstimate(
        recording_id, "vendor", status, der=der, audio=provenance.audio, inputs=provenance.serialize()
    )


def save_result(provenance, der=0.1, status="ok", overwrite=False):
    with ResultCheckpoint(RESULTS, OutputGuard(overwrite=overwrite)) as checkpoint:
        checkpoint.check("a", ["vendor"], provenance)
        checkpoint.save([make_result(provenance, der, status)])


def save_turns(provenance, der=0.1, overwrite=False):
    directory = OutputDirectory("out", "diarize", OutputGuard(overwrite=overwrite))
    directory.write(directory.get_path("a", ".rttm"), str(der), provenance)


def read_ders():
    return (
        [result.der for result in read_results(RESULTS)]
        if RESULTS.exists()
        else [float(Path("out/a.rttm").read_text())]
    )


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("status", ["error", "no-hypothesis", "no-speech"])
def test_an_ok_result_survives_any_other_status(status, overwrite):
    audio = write_audio("a.wav")
    save_result(Provenance.from_inputs(audio))
    audio.unlink()
    save_result(Provenance.from_inputs(audio), status=status, overwrite=overwrite)
    assert read_ders() == [0.1]


def test_only_a_current_result_is_loaded():
    audio = write_audio("a.wav")
    provenance = Provenance.from_inputs(audio, "option")
    for status, is_loaded in ("error", False), ("ok", True):
        save_result(provenance, status=status)
        with ResultCheckpoint(RESULTS, OutputGuard()) as checkpoint:
            assert checkpoint.load("a", ["vendor"], provenance) == (
                [make_result(provenance)] if is_loaded else None
            )
            assert checkpoint.load("a", ["vendor", "other"], provenance) is None
            assert checkpoint.load("a", ["vendor"], Provenance.from_inputs(audio, "changed")) is None


@pytest.mark.parametrize("save", [save_result, save_turns])
@pytest.mark.parametrize("new_name", ["tuesday/a.wav", "monday/a.flac"])
def test_a_reused_id_keeps_the_result_of_deleted_audio_of_equal_size(save, new_name):
    old_audio = write_audio("monday/a.wav")
    save(Provenance.from_inputs(old_audio))
    old_audio.unlink()
    provenance = Provenance.from_inputs(write_audio(new_name, b"2"))
    with pytest.raises(DercastError, match=r"another recording.*monday"):
        save(provenance, 0.2)
    assert read_ders() == [0.1]
    save(provenance, 0.2, overwrite=True)
    assert read_ders() == [0.2]


@pytest.mark.parametrize("save", [save_result, save_turns])
@pytest.mark.parametrize("relocate", [shutil.move, shutil.copy, lambda old, _: write_audio(old, b"22")])
def test_moved_copied_or_edited_audio_is_the_same_recording(save, relocate):
    audio = write_audio("a.wav")
    save(Provenance.from_inputs(audio))
    save(Provenance.from_inputs(Path(relocate(audio, audio.with_name("moved.wav")))), 0.2)
    assert read_ders() == [0.2]


@pytest.mark.parametrize("omitted", ["audio", "embeddings"])
def test_a_result_from_less_input_replaces_nothing(omitted):
    audio = write_audio("a.wav")
    reduced = Provenance.from_inputs(None if omitted == "audio" else audio)
    save_result(reduced, 0.3)
    save_result(Provenance.from_inputs(audio, has_embeddings=omitted == "embeddings"))
    with pytest.raises(DercastError, match=f"with the {omitted}"):
        save_result(reduced, 0.2)
    assert read_ders() == [0.1]


def test_the_file_has_one_line_for_each_recording_at_every_moment():
    ids = [str(index) for index in range(30)]
    RESULTS.touch(0o600)
    for der in 0.1, 0.25:
        provenance = Provenance.from_inputs(None, der)
        with ResultCheckpoint(RESULTS, OutputGuard()) as checkpoint:
            for index, recording_id in enumerate(ids, 1):
                checkpoint.save([make_result(provenance, der, recording_id=recording_id)])
                assert [result.id for result in read_results(RESULTS)] == (ids[:index] if der == 0.1 else ids)
                assert checkpoint.load(recording_id, ["vendor"], provenance)[0].der == der
        assert read_ders() == [der] * len(ids)
    assert os.name == "nt" or stat.S_IMODE(RESULTS.stat().st_mode) == 0o600


def test_another_file_is_rejected_even_with_overwrite():
    RESULTS.write_text("notes\n")
    with pytest.raises(DercastError, match="not a dercast estimate"):
        save_result(Provenance.from_inputs(None), overwrite=True)
    assert RESULTS.read_text() == "notes\n"


@pytest.mark.skipif(os.name != "posix", reason="needs a FIFO")
def test_results_stream_to_a_fifo():
    os.mkfifo(RESULTS)
    with ThreadPoolExecutor() as executor:
        ders = executor.submit(read_ders)
        save_result(Provenance.from_inputs(None))
    assert ders.result() == [0.1]


def test_a_directory_survives_a_truncated_manifest_and_detects_an_edit():
    provenance = Provenance.from_inputs(write_audio("a.wav"))
    save_turns(provenance)
    with Path("out/.dercast").open("a") as manifest:
        manifest.write('\n[1, "fi')
    OutputDirectory("out", "diarize", OutputGuard()).set_metadata(provenance, [0.5])
    directory, path = OutputDirectory("out", "diarize", OutputGuard()), Path("out/a.rttm")
    assert (directory.is_up_to_date(path, provenance), directory.get_metadata(provenance)) == (True, [0.5])
    path.write_text("corrected")
    assert not directory.is_up_to_date(path, provenance)
    with pytest.raises(DercastError, match="edited"):
        directory.check(path, provenance)


def test_a_missing_or_corrupt_cache_entry_is_a_miss():
    cache = FileCache(Path("cache"))
    assert cache.load_json("key") is None
    cache.save_json("key", {"der": 0.1})
    assert cache.load_json("key") == {"der": 0.1}
    cache.save_bytes("key.json", b'{"der"')
    assert cache.load_json("key") is None


def read_backup_ders():
    paths = Path().glob("*.replaced")
    return [result.der for path in paths if path.is_file() for result in read_results(path)] + [
        float(path.read_text()) for path in Path().glob("out/.replaced/*/a.rttm")
    ]


@pytest.mark.parametrize("save", [save_result, save_turns])
def test_a_result_is_backed_up_only_if_other_audio_has_its_path(save):
    save(Provenance.from_inputs(write_audio("a.wav")), 0.3)
    save(Provenance.from_inputs(write_audio("a.wav"), "another option"), 0.1)
    assert read_backup_ders() == []
    save(Provenance.from_inputs(write_audio("a.wav", b"2")), 0.2)
    assert (read_ders(), read_backup_ders()) == ([0.2], [0.1])


@pytest.mark.parametrize("save", [save_result, save_turns])
def test_a_result_without_a_content_digest_is_backed_up(save):
    audio = write_audio("monday/a.wav")
    save(replace(Provenance.from_inputs(audio), optional_inputs=()))  # Serialized as by version 0.1.0.
    audio.unlink()
    save(Provenance.from_inputs(write_audio("tuesday/a.wav", b"2")), 0.2)
    assert (read_ders(), read_backup_ders()) == ([0.2], [0.1])


def test_a_directory_resumes_with_its_metadata_while_the_audio_is_unreachable():
    audio, path = write_audio("a.wav"), Path("out/a.rttm")
    provenance = Provenance.from_inputs(audio, "option")
    save_turns(provenance)
    OutputDirectory("out", "diarize", OutputGuard()).set_metadata(provenance, ["note"])
    audio.unlink()
    directory, provenance = (
        OutputDirectory("out", "diarize", OutputGuard()),
        Provenance.from_inputs(audio, "option"),
    )
    assert (directory.is_up_to_date(path, provenance), directory.get_metadata(provenance)) == (True, ["note"])
    assert not directory.is_up_to_date(path, Provenance.from_inputs(audio, "changed"))
