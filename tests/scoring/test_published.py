"""The metrics of md-eval, pyannote.metrics and dscore for real systems' hypotheses."""

import csv
import json
from collections import defaultdict
from functools import cache

import pytest

from dercast import score
from dercast.formats.rttm import read_rttm

CONVENTIONS = {"md-eval-22": "md-eval", "pyannote.metrics": "pyannote", "dscore": None}
SECONDS = ("total", "miss", "false_alarm", "confusion")


def score_table_rows(table):
    runs, read = defaultdict(list), cache(read_rttm)
    with table.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            runs[tuple(row.values())[:6]].append(row)
    assert runs
    for (corpus, system, tool, collar, overlap, uem), rows in runs.items():
        directory = table.parent / corpus
        scores = score(
            read(directory / "ref.rttm"),
            read(directory / f"{system}.rttm"),
            uem=directory / "all.uem" if uem == "given" else None,
            collar=float(collar),
            skip_overlap=overlap == "skipped",
            convention=CONVENTIONS[tool],
        )
        yield from ((row, scores if row["file"] == "ALL" else scores[row["file"]]) for row in rows)


def test_every_row_of_seconds(corpus):
    for row, result in score_table_rows(corpus / "scoring" / "expected.csv"):
        assert max(abs(getattr(result, key) - float(row[key])) for key in SECONDS) < 0.001, row


def test_every_jer(corpus):
    for row, result in score_table_rows(corpus / "scoring" / "expected_jer.csv"):
        # dscore counts 10 ms frames, so only its corpus metrics come close to the exact ones.
        if row["tool"] != "dscore" or row["file"] == "ALL":
            assert abs(result.jer - float(row["jer"])) < 0.001, row


def test_the_known_defects_of_other_scorers(corpus, cli):
    cases = sorted((corpus / "scoring" / "cases").iterdir())
    assert cases
    for case in cases:
        expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))
        flags = ["--json", "--collar", expected.get("collar_each_side", 0)]
        flags += ["--skip-overlap"] * (expected.get("overlap") == "skipped")
        flags += ["--uem", case / "all.uem"] * (case / "all.uem").exists()
        status, out, err = cli("score", case / "ref.rttm", case / "hyp.rttm", *flags)
        if "error" in expected:
            assert status == 1
            assert all(part in err for part in expected["error"].split(", ")), err
        else:
            for key in (*SECONDS, "der"):
                assert json.loads(out)["overall"][key] == pytest.approx(expected[key], abs=1e-8), case.name
