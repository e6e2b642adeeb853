import json

import numpy as np
import pytest
from constructed import build_daily_estimates, build_estimate, save_estimates

from dercast.estimation.aggregation import DOMAIN_BIAS
from dercast.estimation.results import Estimate
from dercast.estimation.summary import summarize_estimates
from dercast.estimation.trend import compute_positions


def summarize_in_memory(results, by=None):
    return summarize_estimates((("results", result) for result in results), by)


def find_changed_days(results):
    return [int(group.value) for group in summarize_in_memory(results, "day").groups if group.pooled.change]


def test_the_pooled_interval_narrows_to_the_domain_bias():
    intervals = [
        summarize_in_memory([build_estimate(der=0.4)] * count).overall[0].pooled.interval
        for count in (1, 10, 3000)
    ]
    assert intervals[0] == pytest.approx((0.2, 0.8))
    assert np.all(np.diff(np.ptp(intervals, axis=1)) < 0)
    assert intervals[-1] == pytest.approx((0.4 - 1.645 * DOMAIN_BIAS, 0.4 + 1.645 * DOMAIN_BIAS), abs=0.001)


def test_estimates_without_audio_keep_a_wider_interval():
    default, turns_only = (
        summarize_in_memory([build_estimate(model=model)] * 100).overall[0].pooled.interval
        for model in ("default@1", "turns-only@1")
    )
    assert turns_only[0] < default[0] < default[1] < turns_only[1]


def test_a_bad_day_is_marked_and_the_days_after_it_are_not():
    offsets = {str(day): 0.15 * (day == 4) for day in range(1, 12)}
    assert find_changed_days(build_daily_estimates(offsets, 30)) == [4]


@pytest.mark.parametrize("recording_count", [1, 3, 20])
def test_steady_days_are_rarely_marked(recording_count):
    offsets = dict.fromkeys(map(str, range(200)), 0.0)
    assert len(find_changed_days(build_daily_estimates(offsets, recording_count))) <= 4


@pytest.mark.parametrize(
    ("values", "expected_gaps"),
    [
        (["2026-02-27", "2026-03-01", "2026-03-11"], [2, 10]),
        (["2026/3/1", "2026/3/10"], [9]),
        (["20260131", "20260201"], [1]),
        (["2026-01", "2026-02", "2026-04"], [31, 59]),
        (["2026-W01", "2026-W04"], [21]),
        (["2026-03-01 06:00", "2026-03-01T18:00Z"], [0.5]),
        (["week 9", "week 12"], [3]),
        (["2026-Q1", "2026-Q4"], [1]),
    ],
)
def test_positions_follow_time(values, expected_gaps):
    assert np.diff(compute_positions(values)) == pytest.approx(expected_gaps)


def test_categories_have_no_positions():
    assert compute_positions(["sales", "support"]) is None


def test_the_command_reports_changes_and_fails_above_the_limit(cli, tmp_path):
    path = save_estimates(tmp_path / "results.jsonl", build_daily_estimates({"1": 0, "2": 0, "3": 0.2}, 30))
    status, stdout, stderr = cli("summarize", path, "--by", "day", "--fail-above", "30%", "--json")
    assert status == 3 and "1 of 3 fail" in stderr
    assert [group["change"] for group in json.loads(stdout)["groups"]] == [
        None,
        None,
        pytest.approx(0.2, abs=0.05),
    ]
    status, stdout, _ = cli("summarize", path, "--by", "day", "--fail-above", "0.5")
    assert status == 0 and "points higher than those before" in stdout


@pytest.mark.parametrize(
    ("status", "ok_count", "expected"),
    [("no-hypothesis", 1, 1), ("no-hypothesis", 20, 0), ("error", 0, 1), ("no-speech", 0, 0)],
)
def test_an_alert_accounts_for_results_without_an_estimate(status, ok_count, expected):
    results = [build_estimate(der=0.1)] * ok_count + [Estimate("other", "vendor", status)]
    assert len(summarize_in_memory(results).find_groups_above(0.3)) == expected
