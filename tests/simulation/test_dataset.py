"""The `simulate` command."""

import csv
import shutil
from pathlib import Path

import pytest

import dercast
from dercast.audio import load_audio
from dercast.core.intervals import compute_total_duration
from dercast.formats.rttm import read_rttm
from dercast.formats.uem import read_uem

TABLES = ("reference.rttm", "all.uem", "conditions.csv")


@pytest.fixture
def run_simulate(cli, source_directory, tmp_path):
    def run(*options, output=tmp_path):
        sources = ["--voices", source_directory / "voices", "--patterns", source_directory / "patterns.rttm"]
        return cli("simulate", *sources, "--output", output, "--count", 3, "--duration", 8, 12, *options)

    return run


def read_files(directory):
    return {
        path.relative_to(directory): path.read_bytes() for path in filter(Path.is_file, directory.rglob("*"))
    }


def test_tables_describe_the_audio(run_simulate, source_directory, tmp_path):
    options = [
        "--noise",
        source_directory / "noise",
        "--rooms",
        source_directory / "rooms",
        "--speakers",
        2,
        3,
    ]
    assert run_simulate(*options)[:2] == (0, "")
    references, regions = read_rttm(tmp_path / "reference.rttm"), read_uem(tmp_path / "all.uem")
    rows = list(csv.DictReader((tmp_path / "conditions.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["id"] for row in rows] == list(references) == list(regions)
    assert len(rows) == 3
    for row in rows:
        audio = load_audio(tmp_path / "audio" / f"{row['id']}.flac")
        assert audio.duration == compute_total_duration(regions[row["id"]])
        assert len(references[row["id"]].get_speaker_segments()) == int(row["speakers"]) >= 2


def test_resumed_run_equals_a_single_run(run_simulate, source_directory, tmp_path):
    single, resumed = tmp_path / "single", tmp_path / "resumed"
    sources = {"voices": source_directory / "voices", "patterns": source_directory / "patterns.rttm"}
    dercast.simulate(**sources, output=single, count=3, duration=(8, 12))
    run_simulate("--count", 2, output=resumed)
    finished, deleted = sorted((resumed / "audio").iterdir())
    deleted.unlink()
    modification_time = finished.stat().st_mtime_ns
    assert run_simulate(output=resumed)[0] == 0
    assert finished.stat().st_mtime_ns == modification_time
    assert read_files(resumed) == read_files(single)


def test_copied_directory_can_be_extended(run_simulate, tmp_path):
    run_simulate("--count", 2, output=tmp_path / "original")
    shutil.copytree(tmp_path / "original", tmp_path / "copy", copy_function=shutil.copyfile)
    assert run_simulate(output=tmp_path / "copy")[0] == 0
    assert len(read_rttm(tmp_path / "copy/reference.rttm")) == 3


@pytest.mark.parametrize("change", [("--seed", 1), ("--count", 2), ("--duration", 5, 6), ("--fold", 1, 2)])
def test_other_settings_need_overwrite(run_simulate, tmp_path, change):
    run_simulate()
    original_files = read_files(tmp_path)
    status, _, stderr = run_simulate(*change)
    assert status == 1
    assert "--overwrite" in stderr
    assert read_files(tmp_path) == original_files
    assert run_simulate(*change, "--overwrite")[0] == 0
    assert run_simulate(*change, "--overwrite", output=tmp_path / "new")[0] == 0
    assert read_files(tmp_path).items() >= read_files(tmp_path / "new").items()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("count", [3, 4])
def test_edited_table_is_not_replaced(run_simulate, tmp_path, name, count):
    run_simulate()
    lines = (tmp_path / name).read_bytes().splitlines(keepends=True)
    (tmp_path / name).write_bytes(b"".join(lines[:-1]))
    edited_files = read_files(tmp_path)
    status, _, stderr = run_simulate("--count", count)
    assert status == 1
    assert name in stderr
    assert read_files(tmp_path) == edited_files
    assert run_simulate("--overwrite")[0] == 0
    assert (tmp_path / name).read_bytes() == b"".join(lines)


def test_edited_audio_is_not_replaced(run_simulate, tmp_path):
    run_simulate()
    (tmp_path / "audio/sim0-00001.flac").write_bytes(b"edited")
    run_simulate("--count", 4)
    assert (tmp_path / "audio/sim0-00001.flac").read_bytes() == b"edited"


@pytest.mark.parametrize("name", [*TABLES, "audio/sim0-00000.flac"])
def test_foreign_file_is_not_replaced(run_simulate, tmp_path, name):
    (tmp_path / "audio").mkdir()
    (tmp_path / name).write_bytes(b"foreign")
    assert "--overwrite" in run_simulate()[2]
    assert read_files(tmp_path) == {Path(name): b"foreign"}


def test_input_is_not_replaced_even_with_overwrite(run_simulate, source_directory, tmp_path):
    path = shutil.copy(source_directory / "patterns.rttm", tmp_path / "reference.rttm")
    assert run_simulate("--patterns", path, "--overwrite")[0] == 1
    assert path.read_bytes() == (source_directory / "patterns.rttm").read_bytes()


def test_time_unit_applies_to_patterns(run_simulate, tmp_path):
    for unit, scale in (("s", 1), ("ms", 1000)):
        rows = "".join(f"talk,{3 * n * scale},{(3 * n + 2) * scale},{'ab'[n % 2]}\n" for n in range(8))
        (tmp_path / f"{unit}.csv").write_text(f"recording,start,end,speaker\n{rows}", encoding="utf-8")
        status, _, _ = run_simulate(
            "--patterns", tmp_path / f"{unit}.csv", "--time-unit", unit, output=tmp_path / unit
        )
        assert status == 0
    assert read_files(tmp_path / "ms") == read_files(tmp_path / "s")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--speakers", 5, 6), "the largest has 4"),
        (("--duration", 60, 30), "the smaller first"),
        (("--duration", 1, "nan"), "--duration"),
        (("--count", 0), "--count must be in [1, 100000], got 0"),
        (("--seed", -1), "--seed"),
        (("--fold", 0, 5), "--fold must be K N"),
        (("--except-fold", 1, 1), "no speakers are left"),
        (("--noise", "nowhere"), "no such file or directory"),
        (("--track", 2), "track"),
    ],
)
def test_invalid_option_gives_one_error_line(run_simulate, options, message):
    status, _, stderr = run_simulate(*options)
    assert (status, stderr.count("\n")) == (1, 1)
    assert message in stderr


def test_empty_source_is_named(run_simulate, source_directory, tmp_path):
    (tmp_path / "empty.rttm").touch()
    assert "silent.flac: no speech" in run_simulate("--voices", source_directory / "silent.flac")[2]
    assert "empty.rttm" in run_simulate("--patterns", tmp_path / "empty.rttm")[2]
