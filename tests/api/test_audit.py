"""`sample`, `audit` and `compare` on a constructed corpus whose true DERs are known."""

import csv
import json
import tracemalloc
from dataclasses import replace

import pytest
from constructed import build_audit_corpus, build_estimate, save_estimates

import dercast
from dercast.estimation.results import Estimate


@pytest.fixture(autouse=True)
def estimates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return build_audit_corpus(tmp_path)


def run_audit(count=12, results="results.jsonl", by=None, **options):
    dercast.sample(results, count=count, by=by, output="sample.csv")
    return dercast.audit(results, sample="sample.csv", by=by, **{"reference": "reference.rttm"} | options)


def repeat_audit(**options):
    return dercast.audit("results.jsonl", sample="sample.csv", reference="reference.rttm", **options)


def score_exactly(estimates, name, **options):
    turns = {item.id: [turn[:3] for turn in item.turns] for item in estimates if item.hypothesis == name}
    return dercast.score("reference.rttm", turns, **options)


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def write_rows(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def test_commands_correct_the_bias_and_name_the_better_hypothesis(cli, estimates, tmp_path):
    status, stdout, _ = cli("sample", "results.jsonl", "--count", 12, "--output", "sample.csv")
    assert status == 0 and "Label 12 of 40 recordings" in stdout and "Expected precision" in stdout
    arguments = ("audit", "results.jsonl", "--sample", "sample.csv", "--reference", "reference.rttm")
    result = json.loads(cli(*arguments, "--json", "--csv", "audit.csv")[1])
    for item in result["hypotheses"]:
        true_der = score_exactly(estimates, item["hypothesis"]).der
        assert item["interval"][0] < true_der < item["interval"][1] < item["estimated_der"]
        assert item["miss"] + item["false_alarm"] + item["confusion"] == pytest.approx(item["der"])
        assert (item["labeled_count"], item["bias"]) == (12, pytest.approx(0.1, abs=0.02))
    [difference] = result["differences"]
    assert (difference["hypothesis"], difference["baseline"], difference["better"]) == ("new", "old", "new")
    assert "new is better than old" in cli(*arguments)[1]
    rows = read_rows(tmp_path / "audit.csv")
    assert [float(row["der"]) for row in rows] == [
        item["der"] for item in [*result["hypotheses"], difference]
    ]


@pytest.mark.parametrize("options", [{}, {"collar": 2.0}, {"uem": {f"{n:03}": [(0, 15)] for n in range(40)}}])
def test_a_census_equals_score(estimates, options):
    for item in run_audit(40, **options).hypotheses:
        expected = score_exactly(estimates, item.hypothesis, **options)
        assert item.interval == pytest.approx((expected.der, expected.der))
        assert item.confusion == pytest.approx(expected.confusion / expected.total)


def test_the_default_collar_is_the_estimates(estimates, tmp_path):
    protocol = {"collar": 0.25, "overlap": "skipped"}
    save_estimates(tmp_path / "results.jsonl", [replace(item, protocol=protocol) for item in estimates])
    assert run_audit().protocol.items() >= protocol.items()
    assert any("another collar" in note for note in repeat_audit(collar=0).notes)


def test_equal_hypotheses_are_not_ranked(estimates, tmp_path):
    old = [item for item in estimates if item.hypothesis == "old"]
    copies = [replace(item, hypothesis="copy", der=item.der / 2) for item in old]
    save_estimates(tmp_path / "results.jsonl", old + copies)
    [difference] = run_audit().differences
    assert difference.better is None and difference.interval[0] < 0 < difference.interval[1]


def test_a_sample_extends_and_ignores_the_order_of_results(estimates, tmp_path):
    small = dercast.sample("results.jsonl", count=8, seed=3, by="queue")
    save_estimates(tmp_path / "reversed.jsonl", estimates[::-1])
    large = dercast.sample("reversed.jsonl", count=15, seed=3, by="queue")
    assert [row.id for row in large.recordings[:8]] == [row.id for row in small.recordings]
    assert large.fingerprints == small.fingerprints
    assert dercast.sample("results.jsonl", count=8, seed=4, by="queue").recordings != small.recordings
    assert dercast.sample("results.jsonl", precision=3).expected_precision <= 0.03


def test_groups_are_audited_separately(estimates):
    result = run_audit(16, by="queue")
    assert [item.group for item in result.groups] == ["2", "2", "10", "10"]
    assert [item.recording_count for item in result.group_differences] == [10, 30]
    for item in result.groups:
        recordings = score_exactly(estimates, item.hypothesis).recordings
        true_der = sum(score for score in recordings if (int(score.id) % 4 == 3) == (item.group == "2")).der
        assert item.interval[0] < true_der < item.interval[1]


def test_a_sample_survives_a_spreadsheet(tmp_path):
    expected = run_audit()
    rows = sorted(read_rows(tmp_path / "sample.csv"), key=lambda row: row["id"])
    for row in rows:
        probability = f"{float(row['inclusion_probability']):.2f}".replace(".", ",")
        row |= {"id": int(row["id"]), "inclusion_probability": probability, "Annotator": "Zoë"}
    write_rows(tmp_path / "sample.csv", rows, delimiter=";", encoding="utf-8-sig")
    assert repeat_audit() == expected


def test_a_sample_with_only_the_required_columns_is_accepted_with_a_note(tmp_path):
    expected = run_audit()
    rows = read_rows(tmp_path / "sample.csv")
    write_rows(tmp_path / "sample.csv", [dict(list(row.items())[:3]) for row in rows])
    result = repeat_audit()
    assert result.hypotheses[0].der == pytest.approx(expected.hypotheses[0].der)
    assert any("not checked" in note for note in result.notes)


@pytest.mark.parametrize(
    ("edit_rows", "expected_text"),
    [
        (lambda rows: rows[1:], "11 of its 12 rows"),
        (lambda rows: rows + rows[:1], "listed twice"),
        (lambda rows: [*rows, rows[0] | {"design": ""}], "line 14: its design cell"),
        (lambda rows: [rows[0] | {"id": "easier-call"}, *rows[1:]], "replaced by 'easier-call'"),
        (lambda rows: [rows[0] | {"inclusion_probability": "nan"}, *rows[1:]], "must be a number"),
        (lambda rows: [row | {"inclusion_probability": "0.3"} for row in rows], "was changed"),
    ],
)
def test_an_edited_sample_is_rejected(tmp_path, edit_rows, expected_text):
    run_audit()
    write_rows(tmp_path / "sample.csv", edit_rows(read_rows(tmp_path / "sample.csv")))
    with pytest.raises(dercast.DercastError, match=expected_text):
        repeat_audit()


def test_a_sample_of_other_results_is_rejected(estimates, tmp_path):
    run_audit()
    save_estimates(tmp_path / "results.jsonl", [*estimates, build_estimate("later", hypothesis="old")])
    with pytest.raises(dercast.DercastError, match="other results"):
        repeat_audit(allow_new_estimates=True)
    save_estimates(tmp_path / "results.jsonl", [replace(item, der=0.3) for item in estimates])
    with pytest.raises(dercast.DercastError, match="other estimates"):
        repeat_audit()
    assert repeat_audit(allow_new_estimates=True).hypotheses[0].estimated_der == pytest.approx(0.3)


def test_missing_references_are_listed_and_an_empty_file_is_a_reference(tmp_path):
    ids = sorted(row.id for row in dercast.sample("results.jsonl", count=12).recordings)[:2]
    lines = (tmp_path / "reference.rttm").read_text().splitlines(keepends=True)
    (tmp_path / "reference.rttm").write_text("".join(line for line in lines if line.split()[1] not in ids))
    with pytest.raises(dercast.DercastError, match=f"no reference \\({ids[0]}, {ids[1]}\\)"):
        run_audit()
    (tmp_path / "silent").mkdir()
    for recording_id in ids:
        (tmp_path / "silent" / f"{recording_id}.rttm").touch()
    assert run_audit(reference=["reference.rttm", "silent"]).hypotheses[0].false_alarm > 0


def test_references_without_a_sample_need_the_statement(cli, tmp_path):
    lines = (tmp_path / "reference.rttm").read_text().splitlines(keepends=True)
    (tmp_path / "some.rttm").write_text("".join(lines[:6]))
    status, _, stderr = cli("audit", "results.jsonl", "--reference", "some.rttm")
    assert status == 1 and "--random" in stderr
    status, stdout, _ = cli("audit", "results.jsonl", "--reference", "some.rttm", "--random")
    assert status == 0 and "an interval needs at least 5 labels, 2 more" in stdout
    assert dercast.audit("results.jsonl", reference="some.rttm", random=True).hypotheses[0].interval is None


def test_no_status_is_dropped_silently(estimates, tmp_path):
    results = [
        replace(estimates[0], columns={}),
        Estimate("001", "old", "no-hypothesis"),
        Estimate("002", "old", "no-speech", duration=60.0),
        Estimate("003", "old", "error", message="damaged"),
    ]
    save_estimates(tmp_path / "results.jsonl", results)
    result = run_audit()
    reference = dercast.score("reference.rttm", "reference.rttm")
    totals = [reference[name].total for name in ("000", "001", "002")]
    expected_error = score_exactly(estimates, "old")["000"].error + totals[1] + totals[2]
    assert result.hypotheses[0].der == pytest.approx(expected_error / sum(totals))
    assert result.statuses["old"] == {"ok": 1, "no-speech": 1, "no-hypothesis": 1, "error": 1}
    assert all(any(f"{name}" in note for note in result.notes[:3]) for name in ("001", "002", "003"))


def test_results_without_turns_take_them_from_the_hypothesis(estimates, tmp_path):
    old = [replace(item, turns=None) for item in estimates if item.hypothesis == "old"]
    save_estimates(tmp_path / "results.jsonl", old)
    with pytest.raises(dercast.DercastError, match="`hypothesis`"):
        run_audit()
    (tmp_path / "old.rttm").write_bytes((tmp_path / "reference.rttm").read_bytes())
    assert run_audit(40, hypothesis="old.rttm").hypotheses[0].der == 0


def test_estimate_saves_the_turns_and_the_uem_that_an_audit_needs(example, tmp_path):
    hypothesis, reference = example.with_name("vendor.rttm"), example.with_suffix(".rttm")
    uem = {"meeting": [(5, 30)]}
    list(dercast.estimate_many(hypothesis=hypothesis, uem=uem, output="saved.jsonl"))
    result = run_audit(results="saved.jsonl", reference=reference)
    assert result.hypotheses[0].der == pytest.approx(dercast.score(reference, hypothesis, uem=uem).der)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"count": 0}, "positive integer"),
        ({"precision": 0.02}, "DER points"),
        ({"count": 5, "seed": -1}, "`seed`"),
        ({"count": 1, "by": "queue"}, "at least 2"),
        ({"count": 5, "by": "day"}, "they have"),
        ({"count": 5, "output": "reference.rttm"}, "already exists"),
        ({"count": 5, "output": "results.jsonl", "overwrite": True}, "is an input"),
    ],
)
def test_invalid_sample_options_are_rejected(options, expected_text):
    with pytest.raises(dercast.DercastError, match=expected_text):
        dercast.sample("results.jsonl", **options)


def test_repeated_results_are_rejected(estimates, tmp_path):
    save_estimates(tmp_path / "again.jsonl", estimates[:1])
    with pytest.raises(dercast.DercastError, match="same id and hypothesis"):
        dercast.sample(["results.jsonl", "again.jsonl"], count=5)


def test_memory_is_under_400_bytes_for_each_result(tmp_path):
    def measure_peak_memory(count):
        results = (Estimate(f"call-{index}", "vendor", "ok", total=9.0, der=0.2) for index in range(count))
        path = save_estimates(tmp_path / "many.jsonl", results)
        tracemalloc.start()
        dercast.sample(path, count=10)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    dercast.sample("results.jsonl", count=1)  # Imports are not measured.
    assert measure_peak_memory(4000) - measure_peak_memory(1000) < 3000 * 400


def test_compare_takes_estimates(cli, estimates, tmp_path):
    old, new = ([item for item in estimates if item.hypothesis == name] for name in ("old", "new"))
    paths = [save_estimates(tmp_path / f"{items[0].hypothesis}.jsonl", items) for items in (old, new)]
    result = json.loads(cli("compare", *paths, "--json")[1])
    pooled = {group.hypothesis: group.pooled.der for group in dercast.summarize(paths).overall}
    assert result["audited"] is False
    assert result["differences"][0]["der"] == pytest.approx(pooled["new"] - pooled["old"])
    assert result == json.loads(cli("compare", "results.jsonl", "--json")[1])
    assert dercast.compare({"old": old, "new": iter(new)}) == dercast.compare(estimates)
    assert "unaudited" in cli("compare", *paths)[1]
    assert "one hypothesis" in cli("compare", paths[0])[2]
    assert "only estimates" in cli("compare", paths[0], "reference.rttm")[2]
    assert "excluded" in dercast.compare(old, new[1:]).notes[0]
    with pytest.raises(dercast.DercastError, match="models differ"):
        dercast.compare(old, [replace(item, model="other") for item in new])


@pytest.mark.parametrize(
    ("scale", "expected_note"), [(1000, "read as milliseconds"), (2, "but the audio at")]
)
def test_references_are_checked_against_the_saved_durations(tmp_path, scale, expected_note):
    expected = run_audit()
    path = tmp_path / "reference.rttm"
    rows = [line.split() for line in path.read_text().splitlines()]
    rows = [[*row[:3], *(str(scale * int(value)) for value in row[3:5]), *row[5:]] for row in rows]
    path.write_text("".join(" ".join(row) + "\n" for row in rows))
    result = repeat_audit(time_unit="s" if scale == 2 else None)
    assert sum(expected_note in note for note in result.notes) == 12
    assert (result.hypotheses == expected.hypotheses) == (scale == 1000)
