"""Several hypotheses in one run, and the optional metrics in each output."""

import csv
import json
from pathlib import Path

import pytest

from dercast import DercastError, Turns, compare, score
from dercast.formats.rttm import format_rttm
from dercast.scoring.counts import COUNTS_TYPE_BY_GROUP

REFERENCE = [(0, 4, "A"), (4, 8, "B")]
HYPOTHESIS = [(0, 3, "x"), (3, 7, "y"), (8, 9, "x")]
FILES = ("ref.rttm", "old.rttm", "new.rttm")


@pytest.fixture(autouse=True)
def _write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, turns in zip(FILES, (REFERENCE, HYPOTHESIS, REFERENCE), strict=True):
        Path(name).write_text(format_rttm(dict.fromkeys("ab", Turns.from_tuples(turns))), encoding="utf-8")


def split_rows(output):
    return [line.split() for line in output.splitlines()]


def test_scores_iterate_over_their_ids():
    scores = score(*FILES[:2])
    assert (list(scores), len(scores), "a" in scores, "c" in scores) == (["a", "b"], 2, True, False)
    assert tuple(scores[key] for key in scores) == scores.recordings


def test_a_list_of_hypotheses_gives_each_one_its_scores():
    table = score(FILES[0], FILES[1:], metrics="all")
    assert table == {name: score(FILES[0], f"{name}.rttm", metrics="all") for name in ("old", "new")}
    assert compare(table).differences[0].der == -0.375


def test_the_reference_and_uem_are_read_once():
    table = score(iter(REFERENCE), [HYPOTHESIS, REFERENCE], uem=iter([(0, 8)]))
    assert {name: scores.der for name, scores in table.items()} == {"hypothesis 1": 0.25, "hypothesis 2": 0}


def test_the_table_has_a_row_for_each_hypothesis(cli):
    rows = split_rows(cli("score", *FILES)[1])
    assert [(row[0], row[-2]) for row in rows[1:3]] == [("old", "37.50%"), ("new", "0.00%")]


def test_the_terminal_shows_the_metrics(cli):
    assert ["purity", "75.00%", "100.00%"] in split_rows(cli("score", *FILES, "--metrics", "all")[1])
    rows = split_rows(cli("score", *FILES[:2], "--metrics", "purity", "--metrics", "speaker-count")[1])
    assert ["overall", "75.00%", "0.000"] in rows


def test_saved_json_is_compared_with_its_metrics(cli):
    Path("both.json").write_text(cli("score", *FILES, "--metrics", "purity", "--json")[1], encoding="utf-8")
    systems = json.loads(cli("compare", "both.json", "--json")[1])["systems"]
    assert [(system["name"], system["purity"]) for system in systems] == [("old", 0.75), ("new", 1)]
    assert len(compare("both.json", "both.json").systems) == 4


def test_csv_names_the_hypothesis():
    score(FILES[0], FILES[1:], metrics="purity", csv="table.csv")
    rows = list(csv.DictReader(Path("table.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["hypothesis"], row["id"], float(row["purity"])) for row in rows] == [
        (name, key, purity) for name, purity in (("old", 0.75), ("new", 1)) for key in ("a", "b", "overall")
    ]


def test_the_page_shows_the_metrics():
    score(*FILES[:2], metrics="purity", report="page.html")
    assert "75.00%" in Path("page.html").read_text(encoding="utf-8")


def test_a_note_names_its_hypothesis(cli):
    Path("new.rttm").write_text(format_rttm({"a": Turns.from_tuples(REFERENCE)}), encoding="utf-8")
    _, output, log = cli("score", *FILES)
    assert "Note on b (new): no hypothesis" in output
    assert log.startswith("new: ")


@pytest.mark.parametrize(
    ("hypotheses", "options", "message"),
    [
        (FILES[1:], {"report": "page.html"}, "`report` shows one hypothesis"),
        (FILES[1:], {"csv": "new.rttm", "overwrite": True}, "input"),
        (["old.rttm", "old.rttm"], {}, "passed twice"),
    ],
)
def test_invalid_combinations_are_rejected(hypotheses, options, message):
    with pytest.raises(DercastError, match=message):
        score(FILES[0], hypotheses, **options)


def test_help_lists_every_group(cli, capsys):
    with pytest.raises(SystemExit):
        cli("score", "--help")
    output = "".join(capsys.readouterr().out.split())
    assert ",".join(COUNTS_TYPE_BY_GROUP).replace("_", "-") in output
