import csv
import json
import tracemalloc

import pytest
from constructed import build_estimate, build_minimal_estimate, save_estimates
from hypothesis import given
from hypothesis import strategies as st

import dercast
from dercast.estimation import summary as summary_module
from dercast.estimation.results import Estimate
from dercast.estimation.summary import summarize_estimates


def summarize_in_memory(results, by=None):
    return summarize_estimates((("results", result) for result in results), by)


@pytest.fixture
def results_path(tmp_path):
    results = [
        build_estimate("a", 0.1, total=90.0, columns={"day": "10"}),
        build_estimate("b", 0.5, total=10.0, columns={"day": "10"}),
        build_estimate("=c", 0.3, total=100.0, columns={"day": "9"}),
        Estimate("d", "vendor", "error", message="damaged", columns={"day": "9"}),
        Estimate("e", "vendor", "no-speech"),
    ]
    return save_estimates(tmp_path / "results.jsonl", results)


def test_a_file_listed_twice_counts_once(results_path):
    assert (
        dercast.summarize([results_path, results_path]).to_dict() == dercast.summarize(results_path).to_dict()
    )


def test_groups_are_pooled_by_speaker_time_and_sorted_naturally(cli, results_path):
    status, stdout, _ = cli("summarize", results_path, "--by", "day", "--json")
    result = json.loads(stdout)
    ninth, tenth, undated = result["groups"]
    assert status == 0
    assert [group["group"] for group in result["groups"]] == ["9", "10", ""]
    assert [tenth["der"], tenth["confusion"]] == pytest.approx([0.14, 0.07])
    assert 0.07 < tenth["interval"][0] < 0.14 < tenth["interval"][1] < 0.28  # Inside the mean of the bounds.
    assert tenth["causes"] == {"noise": 1}
    assert [worst["id"] for worst in tenth["worst"]] == ["b", "a"]
    assert ninth["statuses"] == {"ok": 1, "error": 1}
    assert undated["der"] is None
    assert result["overall"][0]["der"] == pytest.approx(0.22)


def test_tables_and_csv(cli, results_path, tmp_path):
    _, stdout, _ = cli("summarize", results_path, "--by", "day", "--csv", tmp_path / "days.csv")
    lines = [line.split() for line in stdout.splitlines()]
    low, high = dercast.summarize(results_path).overall[0].pooled.interval
    assert ["All", "22.0%", f"{100 * low:.0f}-{high:.0%}", "4.4%", "6.6%", "11.0%", "noise"] in lines
    assert ["All", "3", "1", "1", "noise", "(2)"] in lines
    assert ["10", "b", "50.0%", "noise"] in lines
    rows = list(csv.DictReader((tmp_path / "days.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["day"], row["error"], row["worst"]) for row in rows][:1] == [("9", "1", "'=c (30%)")]
    assert "22.0%" in cli("summarize", results_path)[1]


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(0.1, 1e4)), min_size=1), st.integers(2, 5))
def test_components_sum_to_der_and_repetition_never_widens_the_interval(ders_and_totals, repeat_count):
    results = [
        build_estimate(str(index), der, total=total) for index, (der, total) in enumerate(ders_and_totals)
    ]
    single, repeated = (summarize_in_memory(results * count).overall[0].pooled for count in (1, repeat_count))
    assert single.miss + single.false_alarm + single.confusion == pytest.approx(single.der)
    assert (
        single.interval[0] - 1e-9 <= repeated.interval[0] <= repeated.interval[1] <= single.interval[1] + 1e-9
    )


def test_a_metric_that_some_estimates_lack_is_not_pooled():
    pooled = summarize_in_memory([build_estimate("a"), build_estimate("b", interval=None)]).overall[0].pooled
    assert (pooled.der, pooled.interval) == (pytest.approx(0.3), None)


def test_hypotheses_are_never_pooled_together():
    result = summarize_in_memory(
        [build_estimate(der=der, hypothesis=name, columns={"d": "1"}) for name, der in [("x", 1), ("y", 2)]],
        "d",
    )
    for groups in (result.groups, result.overall):
        assert [(group.hypothesis, group.pooled.der) for group in groups] == [("x", 1), ("y", 2)]


@pytest.mark.parametrize(
    ("other", "expected_text"),
    [(build_minimal_estimate("b"), "bare@1"), (build_estimate("b", protocol={"collar": 0.25}), "0.25")],
)
def test_different_models_and_protocols_are_rejected(cli, results_path, tmp_path, other, expected_text):
    status, stdout, stderr = cli("summarize", results_path, save_estimates(tmp_path / "later.jsonl", [other]))
    assert (status, stdout) == (1, "")
    assert "later.jsonl" in stderr and expected_text in stderr and "cannot be pooled" in stderr


def test_files_named_after_their_recordings_are_one_hypothesis():
    (group,) = summarize_in_memory([build_estimate(name, hypothesis=name) for name in "ab"]).overall
    assert (group.hypothesis, group.pooled.recordings) == ("(own file)", 2)


def test_repeated_results_are_reported(cli, results_path):
    assert dercast.summarize(results_path).repeats == 0
    copy = results_path.with_name("copy.jsonl")
    copy.write_bytes(results_path.read_bytes())
    assert "each counted again: 5" in cli("summarize", results_path, copy)[1]


def test_errors_name_their_cause(cli, results_path, tmp_path, monkeypatch):
    assert (
        "'queue', which is missing from the results; they have ['day']"
        in cli("summarize", results_path, "--by", "queue")[2]
    )
    assert "no results" in cli("summarize", save_estimates(tmp_path / "empty.jsonl", []))[2]
    before = results_path.read_bytes()
    assert cli("summarize", results_path, "--csv", results_path)[0] == 1
    assert results_path.read_bytes() == before
    monkeypatch.setattr(summary_module, "MAX_GROUPS", 2)
    assert "more than 2 groups" in cli("summarize", results_path, "--by", "day")[2]


def test_results_are_not_held_in_memory(tmp_path):
    def measure_peak_memory(count):
        path = save_estimates(
            tmp_path / "r.jsonl",
            (build_estimate(str(index), columns={"day": str(index % 3)}) for index in range(count)),
        )
        tracemalloc.start()
        assert dercast.summarize(path, by="day").overall[0].pooled.recordings == count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    small_peak = measure_peak_memory(2000)
    assert measure_peak_memory(6000) - small_peak < 4000 * 100  # An estimate takes thousands of bytes.


def test_hypothesis_and_notes_are_reported(cli, tmp_path):
    estimates = [build_estimate(notes=("ids differ",), columns={"day": "1"})]
    stdout = cli("summarize", save_estimates(tmp_path / "results.jsonl", estimates), "--by", "day")[1]
    assert "hypothesis vendor" in stdout
    assert "Results with notes: 1." in stdout


@pytest.mark.parametrize(("option", "file_name"), [("--csv", "calls.csv"), ("--report", "index.html")])
def test_outputs_replace_only_their_own_unedited_files(cli, results_path, tmp_path, option, file_name):
    path = tmp_path / file_name
    user_content = "audio,day\na.wav,10\n"
    path.write_text(user_content)
    status, _, stderr = cli("summarize", results_path, option, path)
    assert (status, path.read_text()) == (1, user_content)
    assert file_name in stderr and "--overwrite" in stderr

    assert cli("summarize", results_path, option, path, "--overwrite")[0] == 0
    assert cli("summarize", results_path, "--by", "day", option, path)[0] == 0
    edited_content = path.read_bytes() + b"checked\n"
    path.write_bytes(edited_content)
    assert cli("summarize", results_path, option, path)[0] == 1
    assert path.read_bytes() == edited_content


@pytest.mark.parametrize("option", ["--csv", "--report"])
def test_outputs_never_replace_the_results(cli, results_path, option):
    expected = results_path.read_bytes()
    assert cli("summarize", results_path, option, results_path, "--overwrite")[0] == 1
    assert results_path.read_bytes() == expected


def test_summary_csv_does_not_replace_an_estimate_csv(cli, results_path, write_estimates, tmp_path):
    write_estimates([build_estimate()], csv=tmp_path / "out.csv")
    assert cli("summarize", results_path, "--csv", tmp_path / "out.csv")[0] == 1
