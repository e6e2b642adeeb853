"""The review editor's response times on four hours and 10,000 turns, in Chromium.

    python benchmarks/review_latency.py DATA WORK

DATA is unused: the input is synthetic (WhisperX JSON with words, silence, random risks and embeddings).
Reports the median wall time, and CPU time of the server and the page, which other load affects less.
"""

import json
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.correction.edits import Relabel
from dercast.estimation.results import Estimate, TurnWithRisk
from dercast.formats.rewriting import open_document
from dercast.reviewing.session import ReviewSession
from dercast.reviewing.store import ReviewStore
from dercast.server.review_app import create_review_app
from dercast.server.runner import Server, get_url, open_listener
from dercast.utils.output_files import OutputGuard

DURATION, TURN_COUNT, CONFIRMED_COUNT = 4 * 3600, 10_000, 1_000


def build_session(work):
    rng, turns, segments = np.random.default_rng(0), [], []
    for index in range(TURN_COUNT):
        start, speaker = round(index * DURATION / TURN_COUNT, 2), f"SPEAKER_{rng.integers(8):02}"
        words = [
            {
                "word": word,
                "start": round(start + 0.3 * position, 2),
                "end": round(start + 0.3 * position + 0.3, 2),
                "score": 0.9,
                "speaker": speaker,
            }
            for position, word in enumerate(["these", "are", "four", "words"])
        ]
        turn = TurnWithRisk(start, words[-1]["end"], speaker, float(rng.beta(0.3, 2)), "these are four words")
        turns.append(turn)
        segments.append(
            {"start": start, "end": turn.end, "text": turn.text, "speaker": speaker, "words": words}
        )
    (work / "input.json").write_text(json.dumps({"segments": segments}, indent=2))
    source = open_document(work / "input.json").select(duration=DURATION)
    store = ReviewStore(source, work / "output.json", OutputGuard(overwrite=True))
    estimate = Estimate("four-hours", "input", "ok", DURATION, 12_000, 0.2, confusion=0.1, turns=tuple(turns))
    decisions = [
        [Relabel(index, "SPEAKER_00", turns[index].start)]
        for index in range(0, TURN_COUNT, TURN_COUNT // CONFIRMED_COUNT)
    ]
    start_time = time.process_time()
    store.save_decisions(decisions)
    print(f"rewriting the output: {time.process_time() - start_time:.2f} CPU s")
    return ReviewSession(
        store, decisions, estimate, rng.standard_normal((DURATION * 10, 128), np.float32).astype(np.float16)
    )


def main():
    work = Path(sys.argv[2])
    work.mkdir(parents=True, exist_ok=True)
    audio = AudioBuffer((np.zeros(60 * SAMPLE_RATE, np.float32) for _ in range(DURATION // 60)), "silence")
    listener, session = open_listener("127.0.0.1", 0), build_session(work)
    server = Server(create_review_app(session, audio, "token"))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        ).new_page()
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def read_clocks():
            metrics = {
                item["name"]: item["value"] for item in devtools.send("Performance.getMetrics")["metrics"]
            }
            return np.array([time.monotonic(), time.process_time(), metrics["TaskDuration"]])

        def measure_action(name, action, count):
            rows = []
            for _ in range(count):
                start = read_clocks()
                action()
                page.wait_for_function("() => document.querySelector('[aria-busy=false]')")
                rows.append(read_clocks() - start)
            wall, server_cpu, page_cpu = 1000 * np.median(rows, axis=0)
            print(f"{name} x{count}: {wall:.0f} ms; CPU: server {server_cpu:.0f} ms, page {page_cpu:.0f} ms")

        measure_action("load", lambda: page.goto(f"{get_url(listener)}/#token"), 1)
        for name, key in [("skip", "ArrowDown"), ("accept", "a"), ("split", "s"), ("undo", "u")]:
            measure_action(name, lambda key=key: page.keyboard.press(key), 9 if name != "split" else 1)
        page.screenshot(path=work / "editor.png", full_page=True)
    server.should_exit = True


if __name__ == "__main__":
    main()
