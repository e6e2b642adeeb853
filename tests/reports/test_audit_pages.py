import pytest
from constructed import build_audit_corpus, build_daily_estimates, save_estimates
from playwright.sync_api import expect

import dercast


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_timeout(100)  # For the plot's ResizeObserver.
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_trend_spaces_dates_by_time_and_marks_the_worst(open_report, report_path, tmp_path):
    estimates = build_daily_estimates({"2026-03-01": 0, "2026-03-02": 0, "2026-03-11": 0.2}, 30)
    dercast.summarize(save_estimates(tmp_path / "results.jsonl", estimates), by="day", report=report_path)
    page = open_report()
    assert_fits_a_phone(page)
    vertices = page.locator(".trend polyline").get_attribute("points").split()
    first, second, third = (float(vertex.split(",")[0]) for vertex in vertices)
    assert third - second == pytest.approx(9 * (second - first))
    assert float(page.locator(".trend .change").get_attribute("cx")) == pytest.approx(third)
    assert float(page.locator(".trend .worst").get_attribute("x")) == pytest.approx(third, abs=10)
    expect(page.locator(".findings")).to_contain_text("Worst: 2026-03-11")


def test_the_audit_page_states_the_interval_and_the_better_hypothesis(open_report, report_path, tmp_path):
    build_audit_corpus(tmp_path)
    results, sample = tmp_path / "results.jsonl", tmp_path / "sample.csv"
    dercast.sample(results, count=12, by="queue", output=sample)
    audit = dercast.audit(
        results, sample=sample, reference=tmp_path / "reference.rttm", by="queue", report=report_path
    )
    page = open_report()
    low, high = audit.hypotheses[1].interval
    expect(page.locator(".headline").first).to_contain_text(
        f"95% interval {100 * low:.1f}\N{EN DASH}{high:.1%}"
    )
    expect(page.locator(".note").first).to_contain_text("new is better than old")
    expect(page.locator("tbody tr")).to_have_count(6)
    assert_fits_a_phone(page)
