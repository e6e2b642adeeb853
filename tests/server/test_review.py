"""`dercast review` as a command: real models, files and processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import url2pathname

import httpx2
import pytest
from playwright.sync_api import expect

import dercast
from dercast.correction.edits import Relabel
from dercast.formats.rewriting import open_document
from dercast.reviewing.store import ReviewStore
from dercast.utils.output_files import OutputGuard


@pytest.fixture
def hypothesis(example, tmp_path):
    return Path(shutil.copy(example.with_name("vendor.json"), tmp_path))


@pytest.fixture
def output(tmp_path):
    return tmp_path / "reviewed.json"


@contextmanager
def start_review(*arguments, stdout=subprocess.PIPE, **options):
    command = [sys.executable, "-m", "dercast", "review", *map(str, arguments)]
    with subprocess.Popen(command, stdout=stdout, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def open_store(hypothesis, output, overwrite=False):
    source = open_document(hypothesis).select(duration=50)
    return ReviewStore(source, output, OutputGuard([hypothesis], overwrite=overwrite))


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals and file modes")
def test_a_killed_review_resumes_and_its_token_stays_private(
    example, hypothesis, output, tmp_path, browser, cli
):
    arguments = [example, "--hypothesis", hypothesis, "--output", output]
    original = hypothesis.read_bytes()
    with ExitStack() as stack:
        page = stack.enter_context(browser.new_page())
        process = stack.enter_context(
            start_review(*arguments, "--no-browser", env=os.environ | {"TMPDIR": str(tmp_path)})
        )
        first_url = process.stdout.readline().strip()
        page.goto(first_url)
        expect(page.locator("#line h2")).to_contain_text(
            re.compile("0:(14.6|32.8|38.8)")
        )  # The incorrect lines.
        page.keyboard.press("n")
        page.get_by_label("Name", exact=True).fill("Zoë")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("is Zoë")
        status, _, error = cli("review", *arguments)
        assert (status, "another run is writing" in error) == (1, True)
        process.kill()
        process.wait()
        assert [segment["speaker"] for segment in json.loads(output.read_bytes())["segments"]].count(
            "Zoë"
        ) == 1
        page.keyboard.press("a")
        expect(page.get_by_role("alert")).to_contain_text("is not running")

        # The stand-in for a browser prints its arguments. Standard output is a file that anyone can read.
        log_path, browser_path = tmp_path / "log", tmp_path / "browser"
        browser_path.write_text('#!/bin/sh\necho "argument: $*" >&2\n')
        browser_path.chmod(0o700)
        log = stack.enter_context(log_path.open("w"))
        log_path.chmod(0o644)
        environment = os.environ | {"BROWSER": str(browser_path)}
        process = stack.enter_context(
            start_review(*arguments, stdout=log, stderr=subprocess.PIPE, env=environment)
        )
        launcher_url = next(line for line in process.stderr if line.startswith("argument: ")).split()[1]
        launcher_path = Path(url2pathname(launcher_url, require_scheme=True))
        assert log_path.read_text() == launcher_url + "\n"
        assert (launcher_path.stat().st_mode | launcher_path.parent.stat().st_mode) & 0o077 == 0
        page.goto(launcher_url)
        expect(page.locator("#confirmed strong")).to_have_text("1")
        assert ("#" in page.url, page.context.cookies()) == (False, [])
        old_token = {"Authorization": f"Bearer {first_url.partition('#')[2]}"}
        assert httpx2.get(f"{page.url}api/state", headers=old_token, trust_env=False).status_code == 401
        page.keyboard.press("u")
        expect(page.locator("#confirmed strong")).to_have_text("0")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert output.read_bytes() == hypothesis.read_bytes() == original
    assert not launcher_path.exists()


def test_the_input_is_never_the_output(example, hypothesis):
    with pytest.raises(dercast.DercastError) as error:
        dercast.review(example, hypothesis, hypothesis, overwrite=True)
    assert error.value.code == "output_is_input"


@pytest.mark.parametrize(
    ("change_files", "message"),
    [
        (lambda store, _: store.log_path.unlink(), "no reviewed.json.review.json to resume from"),
        (lambda store, _: store.log_path.write_text("[1"), "is damaged"),
        (
            lambda _, path: path.write_text(path.read_text().replace("_00", "_01", 1)),
            "hypothesis has changed",
        ),
        (lambda store, _: store.output.path.write_text("edited by hand"), "was edited"),
    ],
)
def test_earlier_work_is_replaced_only_with_overwrite(
    example, hypothesis, output, cli, change_files, message
):
    store = open_store(hypothesis, output)
    store.save_decisions([[Relabel(0, "Ann")]])
    change_files(store, hypothesis)
    content = output.read_bytes()
    status, _, error = cli("review", example, "--hypothesis", hypothesis, "--output", output)
    assert (status, output.read_bytes()) == (1, content)
    assert message in error and "--overwrite" in error
    store = open_store(hypothesis, output, overwrite=True)
    store.save_decisions(store.load_decisions())
    assert output.read_bytes() != content if message != "was edited" else b"Ann" in output.read_bytes()


def test_a_copied_review_resumes(hypothesis, output, tmp_path):
    store = open_store(hypothesis, output)
    store.save_decisions([[Relabel(0, "Ann")]])
    shutil.copyfile(output, tmp_path / "copy.json")
    shutil.copyfile(store.log_path, tmp_path / "copy.json.review.json")
    copy = open_store(hypothesis, tmp_path / "copy.json")
    assert copy.load_decisions() == [[Relabel(0, "Ann")]]
    copy.save_decisions(copy.load_decisions())
    copy.save_decisions([])
    assert copy.output.path.read_bytes() == hypothesis.read_bytes()


def test_a_deferred_write_that_fails_is_reported_and_retried(hypothesis, output, monkeypatch):
    monkeypatch.setattr("dercast.reviewing.store.MAX_IMMEDIATE_BYTES", 0)
    store = open_store(hypothesis, output)
    output.write_text("edited by hand")
    store.save_decisions([[Relabel(0, "Ann")]], may_defer=True)
    store.flush()
    assert (store.error.code, output.read_text()) == ("output_exists", "edited by hand")
    assert open_store(hypothesis, output).load_decisions() == [[Relabel(0, "Ann")]]
    output.unlink()
    store.flush()
    assert (store.error, b"Ann" in output.read_bytes()) == (None, True)
