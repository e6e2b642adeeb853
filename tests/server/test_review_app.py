"""The review editor in Chromium, on a real server with a constructed estimate."""

import io
import json
import threading
import wave
from contextlib import ExitStack

import httpx2
import numpy as np
import pytest
from playwright.sync_api import expect

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.estimation.results import Estimate, Fault, TurnWithRisk
from dercast.formats.rewriting import open_document
from dercast.reviewing.session import ReviewSession
from dercast.reviewing.store import ReviewStore
from dercast.server.review_app import create_review_app
from dercast.server.runner import Server, get_url, open_listener
from dercast.utils.output_files import OutputGuard

TOKEN = "test-token"
MARKUP = "<img src=x onerror=alert(1)>"
# Start, end, label, text, and the estimate's risk, suggestion and probability.
ROWS = [
    (0.0, 4.0, "A", "Good morning.", 0.02, None, None),
    (4.0, 8.0, "B", f"Hello {MARKUP}", 0.03, None, None),
    (8.0, 10.0, "A", "Shall we start?", 0.9, "B", 0.85),
    (10.0, 12.0, "B", "One moment.", 0.8, "C", 0.7),
    (12.0, 18.0, "A", "one two six ten red tan", 0.6, None, None),
    (18.0, 20.0, "C", "Goodbye.", 0.05, None, None),
]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "reviewed.json"


@pytest.fixture
def start_server(example, tmp_path, output):
    """Return a function that serves `rows`, each of which has a speaker embedding of its own."""
    with ExitStack() as stack:

        def start(rows=ROWS, faults=()):
            segments = [dict(zip(("start", "end", "speaker", "text"), row, strict=False)) for row in rows]
            (path := tmp_path / "input.json").write_text(json.dumps({"segments": segments, "language": "en"}))
            duration = rows[-1][1]
            turns = tuple(TurnWithRisk(*row[:3], row[4], row[3], *row[5:]) for row in rows)
            estimate = Estimate(
                "call", "input", "ok", duration, duration, der=0.45, confusion=0.4, turns=turns, faults=faults
            )
            boundaries = sorted([14, *(row[1] for row in rows)])
            speakers = np.searchsorted(boundaries, np.arange(0.05, duration, 0.1)) % 16
            store = ReviewStore(open_document(path).select(duration=duration), output, OutputGuard())
            session = ReviewSession(store, [], estimate, np.eye(16, dtype=np.float16)[speakers])
            listener = stack.enter_context(open_listener("127.0.0.1", 0))
            url, server = get_url(listener), Server(create_review_app(session, load_audio(example), TOKEN), 1)
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return url

        yield start


@pytest.fixture
def open_editor(browser):
    """Return a function that opens a tab. The test fails on a script error or a policy violation."""
    problems = []
    with ExitStack() as stack:

        def open_page(url, **options):
            page = stack.enter_context(browser.new_page(**options))
            page.on("pageerror", lambda error: problems.append(error))
            page.on(
                "console", lambda message: "Content Security" in message.text and problems.append(message)
            )
            page.goto(f"{url}/#{TOKEN}")
            wait_until_idle(page)
            return page

        yield open_page
    assert problems == []


def wait_until_idle(page):
    page.locator("[aria-busy=false]").wait_for()


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    wait_until_idle(page)


def enter_name(page, key, name):
    page.keyboard.press(key)
    page.get_by_label("Name", exact=True).fill(name)
    press_keys(page, "Enter")


def read_segments(output, key="speaker"):
    return [segment[key] for segment in json.loads(output.read_bytes())["segments"]]


def test_every_decision_from_the_keyboard(start_server, open_editor, output):
    page = open_editor(start_server())
    expect(page.locator("#line .labels")).to_have_text("A→ B suggested, 85%")
    expect(page.locator("#confusion strong")).to_have_text("40.0%")
    press_keys(page, "a", "r")  # The second key does not wait for the first response.
    assert read_segments(output) == [*"ABBBAC"]
    assert float(page.locator("#confusion strong").inner_text()[:-1]) < 25
    expect(page.locator("#line output")).to_have_text("0:14.0")
    press_keys(page, "ArrowRight", "s", "1", "3")
    assert read_segments(output) == [*"ABBBACC"]
    assert read_segments(output, "text")[4:6] == ["one two", "six ten red tan"]
    assert read_segments(output, "end")[4] == 14.1

    page.locator("#queue .item", has_text="Goodbye").click()
    enter_name(page, "e", MARKUP)
    assert read_segments(output) == [*"ABBBA", MARKUP, MARKUP]
    page.keyboard.press("m")
    expect(page.get_by_role("dialog")).to_contain_text(f"Merge {MARKUP} into")
    press_keys(page, "ArrowDown", "Enter")
    assert read_segments(output) == [*"ABBBABB"]
    assert page.locator("img").count() == 0

    page.reload()
    wait_until_idle(page)
    press_keys(page, *"uuuuu", "Control+z", "u", "u")
    assert output.read_bytes() == output.with_name("input.json").read_bytes()
    expect(page.locator("#confusion strong")).to_have_text("40.0%")
    press_keys(page, *"rrrrrr")
    expect(page.locator("#line h2")).to_have_text("Every line is confirmed")
    expect(page.locator("#der strong")).to_have_text("5.0%")


def test_confident_suggestions_are_one_decision_and_stay_unconfirmed(start_server, open_editor, output):
    page = open_editor(start_server(faults=[Fault("speaker_change", "", 0.6, "A", "B", 4, 16.0, 18.0)]))
    press_keys(page, "c")
    assert read_segments(output) == [*"ABBCAC"]
    expect(page.locator("#confirmed strong")).to_have_text("0")
    expect(page.locator(".line-text")).to_contain_text("one two")
    expect(page.locator("#line .note")).to_contain_text("may change at 0:16.0")
    expect(page.locator("#line output")).to_have_text("0:16.0")
    press_keys(page, "u")
    assert read_segments(output) == [*"ABABAC"]


def test_a_skipped_line_is_offered_last(start_server, open_editor):
    page = open_editor(start_server())
    press_keys(page, "ArrowDown", *"rrrr")
    expect(page.locator(".line-text")).not_to_have_text("Shall we start?")
    press_keys(page, "r")
    expect(page.locator(".line-text")).to_have_text("Shall we start?")


def test_a_name_typed_during_a_request_runs_no_commands(start_server, open_editor, output):
    page = open_editor(start_server())
    page.evaluate(
        """() => {
          const gate = Promise.withResolvers(), sendRequest = window.fetch;
          window.releaseRequests = gate.resolve;
          window.fetch = (...parameters) => gate.promise.then(() => sendRequest(...parameters));
        }"""
    )
    page.keyboard.type("ansara")
    page.evaluate("() => releaseRequests()")
    page.get_by_role("dialog").wait_for()
    press_keys(page, "Escape")
    assert read_segments(output) == [*"ABBBAC"]
    expect(page.locator("#confirmed strong")).to_have_text("1")


def test_the_player_loads_exactly_the_line_or_sample(start_server, open_editor):
    page = open_editor(start_server())
    for key, query, duration in [("Space", "start=8&end=10", 2), ("Shift+Digit2", "start=4&end=8", 4)]:
        with page.expect_request(f"**/api/audio?{query}"):
            page.keyboard.press(key)
        page.wait_for_function(
            "(duration) => { const audio = document.querySelector('audio'); "
            "return audio.duration === duration && audio.currentTime > 0 && !audio.paused; }",
            arg=duration,
        )
    press_keys(page, "Space")
    expect(page.locator("audio")).to_have_js_property("paused", True)


def test_a_clip_has_the_decoded_samples(start_server, speech):
    response = httpx2.get(
        f"{start_server()}/api/audio?start=14.646&end=17.564",
        headers={"Authorization": f"Bearer {TOKEN}"},
        trust_env=False,
    )
    with wave.open(io.BytesIO(response.content)) as file:
        assert file.getframerate() == SAMPLE_RATE
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32767
    np.testing.assert_allclose(samples, speech[14_646 * 16 : 17_564 * 16], atol=2e-5)


def test_a_stale_tab_cannot_decide(start_server, open_editor, output):
    url = start_server()
    first_page, second_page = open_editor(url), open_editor(url)
    press_keys(first_page, "a")
    press_keys(second_page, "3")
    expect(second_page.get_by_role("alert")).to_contain_text("nother tab")
    assert read_segments(output) == [*"ABBBAC"]
    press_keys(second_page, "a")
    assert read_segments(output) == [*"ABBCAC"]


def test_an_output_edited_elsewhere_is_kept(start_server, open_editor, output):
    page = open_editor(start_server())
    output.write_text("edited by hand")
    press_keys(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("was edited")
    expect(page.locator("#confirmed strong")).to_have_text("0")
    assert output.read_text() == "edited by hand"


def test_requests_need_the_token_the_host_and_the_origin(start_server, output):
    url, authorization = start_server(), {"Authorization": f"Bearer {TOKEN}"}
    body = {"revision": 0, "edit": {"kind": "rename", "speaker": "A", "new_speaker": "X"}}
    with httpx2.Client(base_url=url, trust_env=False) as client:
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer other"}, 401),
            (authorization | {"Host": "other.example"}, 403),
            (authorization | {"Origin": "http://127.0.0.1:1"}, 403),
            (authorization | {"Origin": "null"}, 403),
        ]:
            for path in ("/api/state", "/api/audio?start=0&end=1", "/api/split-time?start=0&end=1"):
                assert client.get(path, headers=headers).status_code == status
            for path in ("/api/edits", "/api/accept-confident", "/api/undo"):
                assert client.post(path, json=body, headers=headers).status_code == status
        page = client.get("/")
        assert TOKEN not in page.text and "Good morning" not in page.text
        assert page.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
        for edit in (
            {"kind": "relabel", "turn_index": 6, "speaker": "A"},
            {"kind": "split", "turn_index": 0, "time": 4},
            {"kind": "shift", "seconds": 1},
        ):
            assert (
                client.post("/api/edits", json=body | {"edit": edit}, headers=authorization).status_code
                == 422
            )
        for query in ("start=2&end=1", "start=nan&end=1", "start=0&end=9999"):
            assert client.get(f"/api/audio?{query}", headers=authorization).status_code == 422
    assert not output.exists()


def test_a_phone_fits_long_names_and_works_by_touch(start_server, open_editor, output):
    name = "Professor Wolfeschlegelsteinhausenbergerdorff, Department of Linguistics"
    rows = [tuple(name if value == "B" else value for value in row) for row in ROWS]
    page = open_editor(start_server(rows), viewport={"width": 360, "height": 740}, has_touch=True)
    expect(page.get_by_role("button", name="Accept", exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Accept", exact=True).tap()
    wait_until_idle(page)
    page.get_by_role("button", name="Choose A").tap()
    wait_until_idle(page)
    assert read_segments(output) == ["A", name, name, "A", "A", "C"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_stays_small_with_four_hours_and_10000_turns(start_server, open_editor, output):
    rows = [
        (1.5 * index, 1.5 * index + 1.25, "ABC"[index % 3], "Some words.", 0.01, None, None)
        for index in range(10_000)
    ]
    rows[9_000] = (*rows[9_000][:4], 0.9, "B", 0.9)
    page = open_editor(start_server(rows))
    expect(page.locator("#line h2")).to_contain_text("3:45:00.0")
    press_keys(page, "a")
    [[edit]] = json.loads(output.with_suffix(".json.review.json").read_bytes())["decisions"]
    assert (edit["turn_index"], edit["speaker"]) == (9_000, "B")
    for _ in range(600):  # A large output is written by a timer.
        if output.exists():
            break
        page.wait_for_timeout(100)
    assert read_segments(output)[9_000] == "B"
    assert page.locator("*").count() < 400
