"""The page as a user operates it, in headless Chromium."""

import re
from importlib.resources import files

import pytest
from constructed import build_estimate, build_minimal_estimate, save_estimates
from playwright.sync_api import expect

import dercast
from dercast.estimation.results import Estimate, Region, TurnWithRisk
from dercast.reports.html import estimates as estimates_module
from dercast.reports.html.document import bundle_scripts, redact_paths

MARKUP = "</script><img src=x><!--<script>"
PHONE_WIDTH = 360
MANY_TURNS = tuple(TurnWithRisk(second, second + 0.5, "A", 1 - second / 100) for second in range(30))


def get_row_names(page):
    return page.locator("tbody th").all_inner_texts()


def get_played_range(page):
    page.wait_for_function(
        "() => { const audio = document.querySelector('audio'); return audio.paused && audio.played.length }"
    )
    return page.locator("audio").evaluate("audio => [audio.played.start(0), audio.played.end(0)]")


def test_bundle_contains_each_module_once_with_unique_names():
    scripts = [bundle_scripts("report.js"), bundle_scripts("review.js")]
    for script in scripts:
        names = re.findall(r"^(?:const|let|class|(?:async )?function) (\w+)", script, re.MULTILINE)
        assert len(names) == len(set(names))
    for path in (files("dercast.reports") / "assets").glob("*.js"):
        assert max(script.count(path.read_text(encoding="utf-8").splitlines()[0]) for script in scripts) == 1


def test_editor_modules_do_not_depend_on_the_report():
    for name in ("timeline.js", "lanes.js", "player.js", "paginated_list.js"):
        assert "pageData" not in bundle_scripts(name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ann/My Calls/O'Brien, J/call.wav: is empty", "call.wav: is empty"),
        ("/a/b/x.rttm and /c/d/y.rttm, line 3", "x.rttm and y.rttm, line 3"),
        ("pass output='/a/b/x' or '/c/y'", "pass output='x' or 'y'"),
        (r"C:\Users\ann\call.wav: bad (\\server\share\x.wav)", "call.wav: bad (x.wav)"),
        ("/data/2026-03-01T10:00/call.wav: 3 kb/s", "call.wav: 3 kb/s"),
        ("file:///home/ann/call.wav", "call.wav"),
        *[(text, text) for text in ("calls/a.wav", "31/01/2026", "a / b / c", "https://example.org/a/b")],
    ],
)
def test_absolute_paths_are_reduced_to_file_names(text, expected):
    assert redact_paths({"key": [(text, 1)]}) == {"key": [[expected, 1]]}


def test_page_contains_no_absolute_path(open_report, report_path, tmp_path):
    path = str(tmp_path / "private calls" / "a.wav")
    fields = {"notes": (f"{path} has a gap",), "columns": {"source": path}, "model": path, "hypothesis": path}
    failure = Estimate("b", "vendor", "error", message=f"{path}: is empty", audio=path, notes=(path,))
    page = open_report([build_estimate(path, audio=path, **fields), failure])
    assert tmp_path.name not in report_path.read_text(encoding="utf-8")
    expect(page.locator("tbody")).to_contain_text("error: a.wav: is empty")


def test_failed_run_leaks_no_absolute_path(cli, report_path, tmp_path):
    (tmp_path / "empty.wav").touch()
    assert cli("estimate", tmp_path / "empty.wav", "--report", report_path)[0] == 1
    html = report_path.read_text(encoding="utf-8")
    assert "empty.wav" in html
    assert tmp_path.name not in html


def test_click_on_a_lane_plays_and_selects_the_turn(open_report, report_path, example):
    page = open_report([build_estimate(audio=str(example))])
    assert report_path.stat().st_size < 80_000
    expect(page.locator(".item-text")).to_have_text(["Is it Friday?", "No, it is Monday.", "Good morning."])
    track = page.locator(".lane:text('Bob') + .track").bounding_box()
    page.mouse.click(track["x"] + track["width"] * 5.3 / 30, track["y"] + track["height"] / 2)
    start, end = get_played_range(page)
    assert start == pytest.approx(5.0, abs=0.01)
    assert 5.6 <= end < 8
    expect(page.locator(".item[aria-current]")).to_contain_text("Is it Friday?")


def test_page_without_audio_offers_no_playback(open_report):
    page = open_report([build_estimate()])
    expect(page.locator(".notice")).to_contain_text("no audio")
    assert page.locator(".play-icon:visible").count() == 0
    assert "Click to play" not in page.locator("main").inner_text()


def test_keyboard_zooms_and_scrolls_the_timeline(open_report):
    page = open_report([build_estimate()])
    view_starts = []
    for key in ("+", "ArrowRight", "0"):
        page.locator("canvas").press(key)
        view_starts.append(float(page.locator(".scrollbar").input_value()))
    assert view_starts == [7.5, 11.25, 0]


def test_arrow_keys_move_between_rows_and_load_more(open_report):
    page = open_report([build_estimate(turns=MANY_TURNS)])
    page.locator(".item").first.focus()
    for key, index in [
        ("ArrowUp", 0),
        ("ArrowDown", 1),
        ("End", 11),
        ("ArrowDown", 12),
        ("ArrowUp", 11),
        ("Home", 0),
    ]:
        page.keyboard.press(key)
        expect(page.locator(".item").nth(index)).to_be_focused()


def test_overview_sorts_filters_and_opens_a_recording(open_report):
    failure = Estimate("call-1", "vendor", "error", message="damaged", notes=("ids differ",))
    page = open_report(
        [build_estimate("call-9", 0.1), failure, build_estimate("call-10", 0.5, notes=("music",))]
    )
    assert get_row_names(page) == ["call-10", "call-9", "call-1"]
    expect(page.locator("td.list-cell")).to_have_text(["music", "\u2013", "error: damagedids differ"])
    expect(page.locator(".der")).to_have_text("30.0%")
    page.get_by_role("button", name="Estimated DER").click()
    assert get_row_names(page) == ["call-9", "call-10", "call-1"]
    page.get_by_role("button", name="Recording").press("Enter")
    assert get_row_names(page) == ["call-1", "call-9", "call-10"]

    page.get_by_role("link", name="call-10").click()
    expect(page.locator(".subtitle")).to_contain_text("Hypothesis: vendor")
    expect(page.locator(".note")).to_have_text("music")
    expect(page.locator(".urgent")).to_contain_text("Move the microphone")
    page.go_back()
    page.get_by_role("link", name="call-9").click()
    expect(page.locator(".advice")).to_have_text("noisesnr_db 3")
    page.get_by_role("link", name="All recordings").click()
    page.get_by_role("searchbox").fill("damaged")
    assert get_row_names(page) == ["call-1"]


def test_sort_filter_and_focus_survive_navigation_and_reload(open_report):
    page = open_report(
        [build_estimate(f"call-{index}", index / 200) for index in range(150)] + [build_estimate("other")]
    )
    page.get_by_role("button", name="Recording").click()
    page.get_by_role("searchbox").fill("call")
    page.reload()
    assert get_row_names(page)[:2] == ["call-0", "call-1"]
    expect(page.locator("main")).to_contain_text("150 of 151 match")

    page.get_by_role("link", name="call-99").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("call-100")
    page.go_back()
    expect(page.get_by_role("link", name="call-100")).to_be_focused()
    page.go_forward()
    page.reload()
    page.get_by_role("link", name="All recordings").click()
    expect(page.get_by_role("link", name="call-100")).to_be_focused()
    expect(page.get_by_role("link", name="call-100")).to_be_in_viewport()
    assert get_row_names(page)[0] == "call-0"


def test_printing_includes_every_row(open_report):
    page = open_report([build_estimate(f"call-{index}", turns=MANY_TURNS) for index in range(130)])
    page.evaluate("addEventListener('beforeprint', () => window.printedCount = document.links.length)")
    page.pdf()
    assert page.evaluate("printedCount") == 130
    assert len(get_row_names(page)) == 100
    page.locator("tbody a").first.click()
    expect(page.locator(".item:visible")).to_have_count(12)
    page.emulate_media(media="print")
    expect(page.locator(".item:visible")).to_have_count(len(MANY_TURNS) + 2)  # The regions print too.


def test_inaudibly_short_turn_is_listed_last(open_report):
    turns = (
        TurnWithRisk(1, 1.02, "short", 0.9),
        TurnWithRisk(2, 3, "safe", 0.1),
        TurnWithRisk(4, 5, "risky", 0.5),
    )
    page = open_report([build_estimate(turns=turns)])
    expect(page.locator(".item-label:visible")).to_have_text(["risky", "safe", "short"])


def test_several_hypotheses_open_on_the_best(open_report):
    page = open_report(
        [build_estimate(hypothesis="worse", der=0.4), build_estimate(hypothesis="better", der=0.1)]
    )
    expect(page.locator(".der")).to_have_text("10.0%")
    page.get_by_role("link", name="2. worse").click()
    expect(page.locator(".der")).to_have_text("40.0%")


def test_high_estimate_without_an_audio_issue_is_explained(open_report):
    regions = (Region(2, 28, "false_alarm", 0.9),)
    page = open_report(
        [build_estimate(der=0.97, miss=0.02, false_alarm=0.9, confusion=0.05, advice=(), regions=regions)]
    )
    expect(page.locator(".urgent")).to_contain_text(re.compile("false alarm, at 90.0%.* at 0:02.0-0:28.0"))
    expect(page.locator("main")).not_to_contain_text("was measured")


def test_names_stay_text_and_fit_a_phone(open_report):
    name = MARKUP + "x" * 100
    turns = (TurnWithRisk(0, 1, name, 0.5, name),)
    page = open_report(
        [build_estimate(name, hypothesis=name, turns=turns, columns={name: name}), build_estimate()]
    )
    page.set_viewport_size({"width": PHONE_WIDTH, "height": 3000})
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    expect(page.locator("td.bar-cell").first).to_be_in_viewport(ratio=1)
    page.locator("tbody a").first.click()
    for selector in ("h1", ".item-label", ".item-text", ".lane"):
        expect(page.locator(selector).first).to_have_text(name)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH


@pytest.mark.parametrize("width", [PHONE_WIDTH, 1200])
def test_long_speaker_names_are_not_clipped(open_report, width):
    names = [f"Conference room 4B (Example Holdings Ltd) participant {index} via dial-in" for index in (1, 2)]
    page = open_report([build_estimate(turns=tuple(TurnWithRisk(0, 9, name, 0.5) for name in names))])
    page.set_viewport_size({"width": width, "height": 900})
    labels = page.locator(".lane, .item-label", has_text="participant")
    expect(labels).to_have_text(names * 2)
    assert labels.evaluate_all("labels => labels.every(label => label.scrollWidth <= label.clientWidth)")


@pytest.mark.parametrize(
    ("estimates", "expected_text"),
    [
        ([build_minimal_estimate()], "gives no risk for turns"),
        ([build_minimal_estimate(turns=None)], "30.0%"),
        ([build_estimate(der=0.1, turns=(), regions=(), advice=())], "No audio quality issue was measured"),
        ([Estimate("quiet", "vendor", "no-speech")], "no speech was found"),
        ([], "Results: none"),
    ],
)
def test_pages_with_missing_fields(open_report, estimates, expected_text):
    expect(open_report(estimates).locator("main")).to_contain_text(expected_text)


def test_large_report_renders_only_the_first_rows(open_report):
    turns = tuple(
        TurnWithRisk(index * 1.44, index * 1.44 + 1, f"s{index % 300}", (index == 9999) / 2)
        for index in range(10_000)
    )
    estimates = [build_estimate(f"r{index}", index / 2000) for index in range(999)]
    page = open_report([*estimates, build_estimate("long", 0.9, duration=14_400.0, turns=turns)])
    page.get_by_role("button", name="Show more (900 left)").click()
    assert len(get_row_names(page)) == 200
    page.get_by_role("link", name="long").click()
    page.locator(".item").first.click()
    expect(page.locator(".readout")).to_contain_text("3:59:58.6")
    assert float(page.locator(".scrollbar").input_value()) == 14_370
    assert page.locator("main *").count() < 500


def test_page_over_its_row_limit_keeps_the_worst_and_pools_all(open_report, monkeypatch):
    monkeypatch.setattr(estimates_module, "MAX_ROWS", 2)
    page = open_report(build_estimate(str(der), der) for der in (0.2, 0.1, 0.4, 0.3))
    assert get_row_names(page) == ["0.4", "0.3"]
    expect(page.locator(".der")).to_have_text("25.0%")
    expect(page.locator("main")).to_contain_text("omits 2 results")


def test_too_much_embedded_audio_is_rejected(write_estimates, report_path, example):
    with pytest.raises(
        dercast.DercastError, match=r"`embed_audio` accepts up to 12 hours of audio, got 13\.0"
    ):
        write_estimates(
            [build_estimate(audio=str(example), duration=13 * 3600.0)], report=report_path, embed_audio=True
        )
    assert not report_path.exists()


def test_score_page_draws_reference_against_hypothesis(open_report, report_path, example):
    hypothesis = [(0, 3, "x"), (3, 7, "y"), (8, 9, "x")]
    references = {"empty": [], "meeting": [(0, 4, "A"), (4, 8, "B")]}
    dercast.score(references, dict.fromkeys(references, hypothesis), report=report_path, audio=example)
    page = open_report()
    assert get_row_names(page) == ["meeting", "empty"]
    page.get_by_role("link", name="meeting").click()
    expect(page.locator(".der")).to_have_text("37.5%")
    expect(page.locator(".lane")).to_have_text(
        ["A", "B", "x → A", "y → B", "Miss", "False alarm", "Confusion"]
    )
    expect(page.locator(".item-label")).to_have_text(["Confusion", "Miss", "False alarm"])
    expect(page.locator(".item-text")).to_have_text(["A labeled as y (mapped to B)", "B", "x"])
    page.locator(".item").nth(1).click()
    assert get_played_range(page)[0] == pytest.approx(7, abs=0.01)


def test_score_page_lists_confused_speakers_whose_seconds_sum_to_the_confusion(open_report, report_path):
    reference = [(0, 20, "Ann"), (20, 40, "Bob"), (18, 20, "Cy")]
    hypothesis = [(0, 14, "x"), (14, 37, "y"), (37, 40, "z"), (18, 19, "w")]
    scores = dercast.score(reference, hypothesis, report=report_path)
    rows = dict(text.split("\n") for text in open_report().locator(".confusions li").all_inner_texts())
    assert rows == {
        "Ann labeled as y (mapped to Bob)": "5.50 s",
        "Bob labeled as z (unmapped)": "3.00 s",
        "Cy labeled as y (mapped to Bob)": "0.50 s",
    }
    assert scores.confusion == 9


@pytest.mark.parametrize(
    ("values", "line_count"), [(["2026-03-01", "2026-03-02"], 2), (["sales", MARKUP], 0)]
)
def test_summary_plots_each_hypothesis_and_connects_only_a_sequence(
    open_report, report_path, tmp_path, values, line_count
):
    estimates = [
        build_estimate(value, hypothesis=name, columns={"group": value}) for value in values for name in "xy"
    ]
    dercast.summarize(save_estimates(tmp_path / "results.jsonl", estimates), by="group", report=report_path)
    page = open_report()
    expect(page.locator(".trend path")).to_have_count(4)
    expect(page.locator(".trend polyline")).to_have_count(line_count)
    assert sorted(get_row_names(page)) == sorted(values * 2)
