import csv

import pytest
from constructed import build_estimate, build_minimal_estimate

from dercast import DercastError
from dercast.estimation.results import Estimate, Region


def test_csv_has_every_result_note_and_manifest_column(write_estimates, tmp_path):
    estimates = [
        build_estimate("=1+1", columns={"day": "1"}, notes=("first", "second"), offset=4.0),
        build_minimal_estimate("会議, b", columns={"status": "@closed"}),
        Estimate("c", None, "error", message="line\nbreak", code="invalid_audio"),
    ]
    write_estimates(estimates, csv=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        first, second, third = csv.DictReader(file)
    assert first.items() >= {"id": "'=1+1", "der": "0.3", "interval_high": "0.6", "day": "1"}.items()
    assert first.items() >= {"main_cause": "noise", "notes": "first | second", "offset": "4.0"}.items()
    assert (
        second.items() >= {"id": "会議, b", "miss": "", "status": "ok", "manifest_status": "'@closed"}.items()
    )
    assert (
        third.items()
        >= {"status": "error", "der": "", "message": "line\nbreak", "code": "invalid_audio"}.items()
    )


def test_interrupted_run_keeps_the_previous_files(write_estimates, tmp_path):
    def interrupt_after_one():
        yield build_estimate("new")
        raise KeyboardInterrupt

    paths = {"csv": tmp_path / "out.csv", "report": tmp_path / "out.html"}
    write_estimates([build_estimate()], **paths)
    expected = {path: path.read_bytes() for path in paths.values()}
    with pytest.raises(KeyboardInterrupt):
        write_estimates(interrupt_after_one(), **paths)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_regions_become_plain_audacity_labels(write_estimates, tmp_path):
    regions = tuple(Region(second, second + 0.5, "false_alarm", second / 100) for second in range(98, 49, -1))
    write_estimates([build_estimate(regions=regions)], labels=tmp_path)
    lines = (tmp_path / "call.vendor.labels.txt").read_text(encoding="utf-8").splitlines()
    assert (len(lines), lines[0]) == (49, "50.000\t50.500\tFalse alarm 50%")


def test_label_files_are_distinct_and_stay_in_their_directory(write_estimates, tmp_path):
    estimates = [build_estimate("../up", hypothesis=name) for name in ("a/b", "a%2Fb", "a_b")]
    write_estimates(estimates, labels=tmp_path / "labels")
    assert [path.parent.name for path in tmp_path.rglob("*.txt")] == ["labels"] * 3


def test_labels_are_rewritten_unless_edited(write_estimates, tmp_path):
    path = tmp_path / "call.vendor.labels.txt"
    write_estimates([build_estimate()], labels=tmp_path)
    write_estimates([build_estimate(regions=())], labels=tmp_path)
    assert path.read_text() == ""
    path.write_text("edited")
    with pytest.raises(DercastError, match="overwrite"):
        write_estimates([build_estimate()], labels=tmp_path)
    assert path.read_text() == "edited"


def test_labels_require_regions(write_estimates, tmp_path):
    write_estimates([Estimate("c", None, "no-speech")], labels=tmp_path)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(DercastError, match="requires regions"):
        write_estimates([build_minimal_estimate()], labels=tmp_path)
