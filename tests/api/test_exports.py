import csv
from pathlib import Path

import numpy as np
import pytest

from dercast.formats import read_turns
from dercast.formats.uem import read_uem


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}


def test_every_export_is_written_and_can_be_written_again(example, tmp_path, cli):
    vendor = example.with_name("vendor.rttm")
    names = {
        "csv": "a.csv",
        "report": "a.html",
        "labels": "labels",
        "trusted": "trusted",
        "output": "a.jsonl",
    }
    flags = [f"--{flag}={tmp_path / name}" for flag, name in names.items()]
    for _ in range(2):
        status, out, _ = cli("estimate", example, "--hypothesis", vendor, *flags)
        assert (status, "meeting" in out) == (0, True)
    [row] = csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["id"], row["status"]) == ("meeting", "ok")
    assert "meeting" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert len(list((tmp_path / "labels").glob("*.txt"))) == 1
    assert len(read_turns(tmp_path / "trusted/meeting.rttm")["meeting"]) < len(read_turns(vendor)["meeting"])
    assert list(read_uem(tmp_path / "trusted")) == ["meeting"]


@pytest.mark.parametrize(
    "arguments",
    [
        "m.csv --csv hyp.csv",
        "m.csv --csv m.csv",
        "m.csv --output m.csv",
        "m.csv --output hyp.csv",
        "m.csv --report calls/a.wav",
        "m.csv --report regions/a.uem",
        "m.csv --trusted regions",
        "calls --report calls/a.wav",
        "calls --output calls/a.wav",
        "calls --hypothesis vendor --output vendor/a.rttm",
        "calls --hypothesis vendor --csv vendor/a.rttm",
        "calls --hypothesis vendor --trusted vendor",
        "calls --uem regions --trusted regions",
        "calls --uem regions/a.uem --csv regions/a.uem",
        "calls --embeddings a.npz --csv a.npz",
        "calls --output new.csv --csv new.csv",
    ],
)
def test_an_input_is_never_replaced(write_calls, cli, arguments):
    write_calls("a")
    Path("regions").mkdir()
    Path("regions/a.uem").write_text("a 1 0 4\n")
    Path("hyp.csv").write_text("start,end,speaker\n0,4,x\n")
    Path("m.csv").write_text("audio,hypothesis,uem\ncalls/a.wav,hyp.csv,regions/a.uem\n")
    np.savez("a.npz", embeddings=np.eye(2), start=[0, 1], end=[1, 2])
    contents = read_all_files()
    status, out, err = cli("estimate", *arguments.split(), "--overwrite")
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert contents.items() <= read_all_files().items()


@pytest.mark.parametrize(
    ("flag", "target", "edited_path"),
    [
        ("--csv", "out.csv", "out.csv"),
        ("--report", "out.html", "out.html"),
        ("--labels", "out", "out/a.vendor.labels.txt"),
        ("--trusted", "out", "out/a.rttm"),
    ],
)
def test_an_edited_file_is_replaced_only_with_overwrite(write_calls, cli, flag, target, edited_path):
    write_calls("a")
    arguments = "estimate", "calls", "--hypothesis", "vendor", "--no-features", flag, target
    assert cli(*arguments)[0] == 0
    Path(edited_path).write_text("edited")
    status, _, err = cli(*arguments)
    assert (status, "--overwrite" in err, Path(edited_path).read_text()) == (1, True, "edited")
    assert cli(*arguments, "--overwrite")[0] == 0
    assert Path(edited_path).read_text(encoding="utf-8") != "edited"


def test_exports_beside_the_inputs_can_be_written_again(write_calls, cli):
    write_calls("a", directory="vendor")
    Path("vendor/a.rttm").write_text("SPEAKER a 1 0 1 <NA> <NA> x <NA> <NA>\n")
    flags = "--csv=vendor/all.csv", "--report=vendor/all.html", "--labels=vendor", "--output=vendor/all.jsonl"
    for _ in range(2):
        assert cli("estimate", "vendor", "--hypothesis", "vendor", "--no-features", *flags)[0] == 0
