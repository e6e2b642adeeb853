import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from executor_tasks import wait_until

import dercast
from dercast import DercastError
from dercast.estimation.estimator import Estimator
from dercast.estimation.result_file import read_results

RESULTS_PATH = Path("results.jsonl")


@pytest.fixture
def run_resumable(monkeypatch):
    """Run into RESULTS_PATH, and return the ids that were recomputed."""
    estimated_ids, judge = set(), Estimator.judge
    monkeypatch.setattr(Estimator, "judge", lambda *a, **k: estimated_ids.add(k["id"]) or judge(*a, **k))

    def run(audio="calls", hypothesis="vendor", **options):
        estimated_ids.clear()
        yielded = list(
            dercast.estimate_many(audio, hypothesis, output=RESULTS_PATH, features=False, **options)
        )
        saved = list(read_results(RESULTS_PATH))
        assert all(estimate in saved for estimate in yielded)
        assert len({(estimate.id, estimate.hypothesis) for estimate in saved}) == len(saved)
        return "".join(sorted(estimated_ids))

    return run


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(write_calls, run_estimate):
    write_calls(*"abcdefgh")
    arguments = ["calls", "--hypothesis", "vendor", "--output", str(RESULTS_PATH)]
    command = [sys.executable, "-m", "dercast", "estimate", *arguments, "--jobs", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        wait_until(lambda: RESULTS_PATH.exists() and b"\n" in RESULTS_PATH.read_bytes())
        run.kill()
        run.communicate(timeout=120)  # The workers share its standard error, so this waits for them too.
    before = list(read_results(RESULTS_PATH))
    status, lines, err = run_estimate(*arguments)
    assert (status, f"{len(before)} of the 8" in err) == (0, True)
    assert [line["id"] for line in lines] == list("abcdefgh")
    saved = map(json.loads, RESULTS_PATH.read_text().splitlines())
    assert sorted(saved, key=lambda line: line["id"]) == lines


def test_only_what_changed_is_recomputed(write_calls, run_resumable):
    write_calls(*"abc")
    assert (run_resumable(), run_resumable()) == ("abc", "")
    audio = Path("calls/a.wav")
    before = audio.stat()
    audio.write_bytes(audio.read_bytes()[:-100] + bytes(100))
    os.utime(audio, ns=(before.st_atime_ns, before.st_mtime_ns + (os.name == "nt") * 10**9))
    Path("vendor/b.rttm").write_text("SPEAKER b 1 0 3 <NA> <NA> x <NA> <NA>\n")
    assert run_resumable() == "ab"
    assert run_resumable(uem={"a": [(0, 4)], "b": [(0, 4)], "c": [(0, 4)]}) == "abc"
    assert run_resumable("calls/c.wav", model="paper") == "c"


def test_a_file_truncated_at_any_byte_is_repaired(write_calls, run_resumable):
    write_calls("a", "b")
    Path("other").mkdir()
    Path("other/all.rttm").write_text(Path("vendor/a.rttm").read_text() + Path("vendor/b.rttm").read_text())
    run_resumable(hypothesis=["vendor", "other"], jobs=1)
    complete_content = RESULTS_PATH.read_bytes()
    third_line_end = len(b"".join(complete_content.splitlines(keepends=True)[:3]))
    for size, expected_ids in (
        (4, "ab"),
        (third_line_end - 9, "b"),
        (third_line_end, "b"),
        (third_line_end + 1, "b"),
        (len(complete_content) - 1, ""),
    ):
        RESULTS_PATH.write_bytes(complete_content[:size])
        assert run_resumable(hypothesis=["vendor", "other"], jobs=1) == expected_ids
        assert RESULTS_PATH.read_bytes() == complete_content


def test_other_recordings_and_hypotheses_are_kept_and_errors_are_retried(write_calls, run_resumable):
    write_calls("a", "b")
    Path("calls/b.wav").rename("away.wav")
    assert run_resumable(["calls/a.wav", "calls/b.wav"]) == "a"
    Path("away.wav").rename("calls/b.wav")
    assert (run_resumable("calls/b.wav"), run_resumable("calls/b.wav", None)) == ("b", "b")
    assert sorted((e.id, e.hypothesis, e.status) for e in read_results(RESULTS_PATH)) == [
        ("a", "vendor", "ok"),
        ("b", "light with ge2e", "ok"),
        ("b", "vendor", "ok"),
    ]


def test_another_file_with_a_saved_id_is_rejected_but_a_moved_one_is_not(write_calls, run_resumable):
    write_calls("a", directory="monday")
    write_calls("a", directory="tuesday", first_index=5)
    run_resumable("monday")
    with pytest.raises(DercastError, match="monday"):
        run_resumable("tuesday")
    Path("monday").rename("archived")
    with pytest.raises(DercastError, match="monday"):
        run_resumable("tuesday")
    assert run_resumable("archived") == "a"


def test_two_runs_cannot_share_a_file(write_calls, run_resumable):
    write_calls("a")
    first = dercast.estimate_many("calls", "vendor", output=RESULTS_PATH, features=False)
    next(first)
    with pytest.raises(DercastError, match="another run"):
        run_resumable()
    first.close()
    assert run_resumable() == ""


def test_resuming_while_the_audio_is_unreachable_keeps_the_saved_results(write_calls, run_estimate):
    write_calls("a", "b")
    Path("m.csv").write_text("audio\ncalls/a.wav\ncalls/b.wav\n")
    arguments = "m.csv", "--hypothesis", "vendor", "--output", RESULTS_PATH, "--no-features"
    arguments += "--csv=a.csv", "--report=a.html"
    _, expected_lines, _ = run_estimate(*arguments)
    contents = {path: path.read_bytes() for path in (RESULTS_PATH, Path("a.csv"), Path("a.html"))}
    Path("calls").rename("unmounted")
    status, lines, err = run_estimate(*arguments)
    assert (status, lines, "unreachable" in err) == (0, expected_lines, True)
    assert {path: path.read_bytes() for path in contents} == contents
    # A saved result does not describe a hypothesis that has changed since.
    hypothesis = Path("vendor/b.rttm").read_text()
    Path("vendor/b.rttm").write_text(hypothesis.replace(" 0 4 ", " 0 3 "))
    assert [line["status"] for line in run_estimate(*arguments)[1]] == ["ok", "error"]
    assert RESULTS_PATH.read_bytes() == contents[RESULTS_PATH]
    Path("vendor/b.rttm").write_text(hypothesis)
    Path("unmounted").rename("calls")
    status, _, err = run_estimate(*arguments)
    assert (status, "2 of the 2" in err) == (0, True)


def test_a_missing_hypothesis_keeps_the_saved_result(write_calls, run_estimate):
    write_calls("a", "b")
    arguments = "calls", "--hypothesis", "vendor", "--output", RESULTS_PATH, "--no-features"
    run_estimate(*arguments)
    saved = RESULTS_PATH.read_bytes()
    Path("vendor/b.rttm").unlink()
    assert [line["status"] for line in run_estimate(*arguments)[1]] == ["ok", "no-hypothesis"]
    assert RESULTS_PATH.read_bytes() == saved


@pytest.mark.parametrize("new_path", ["calls/a.mp3", "tuesday/a.wav"])
def test_a_reused_id_keeps_the_other_recordings_result_after_its_audio_is_deleted(
    write_calls, run_estimate, new_path
):
    write_calls("a")
    flags = "--hypothesis", "vendor", "--output", RESULTS_PATH, "--no-features"
    run_estimate("calls", *flags)
    saved = RESULTS_PATH.read_bytes()
    Path("calls/a.wav").unlink()
    write_calls("a", directory="tuesday", first_index=5)
    Path("tuesday/a.wav").rename(new_path)
    status, _, err = run_estimate(new_path, *flags)
    assert (status, "--overwrite" in err, RESULTS_PATH.read_bytes()) == (1, True, saved)
    assert run_estimate(new_path, *flags, "--overwrite")[0] == 0
    assert RESULTS_PATH.read_bytes() != saved


def test_omitting_the_audio_keeps_an_audio_based_result(write_calls, run_estimate):
    write_calls("a")
    flags = "--hypothesis", "vendor", "--output", RESULTS_PATH, "--no-features"
    assert run_estimate(*flags)[0] == run_estimate("calls", *flags)[0] == 0
    saved = RESULTS_PATH.read_bytes()
    assert [estimate.duration for estimate in read_results(RESULTS_PATH)] == [4]
    status, _, err = run_estimate(*flags)
    assert (status, "--overwrite" in err, RESULTS_PATH.read_bytes()) == (1, True, saved)


def test_an_edited_labels_file_is_refused_before_any_recording_is_estimated(write_calls, run_estimate):
    write_calls("a", "b")
    Path("labels").mkdir()
    Path("labels/b.vendor.labels.txt").write_text("0\t1\tchecked\n")
    status, _, err = run_estimate("calls", "--hypothesis", "vendor", "--labels", "labels")
    assert (status, "--overwrite" in err) == (1, True)
    assert os.listdir("labels") == ["b.vendor.labels.txt"]  # noqa: PTH208


def test_unreachable_audio_keeps_the_pseudo_label_manifests(write_calls, run_estimate):
    write_calls("a")
    Path("m.csv").write_text("audio\ncalls/a.wav\n")
    arguments = "m.csv", "--hypothesis=vendor", "--trusted=out", "--min-duration=0", "--max-risk=1"
    assert run_estimate(*arguments)[0] == 0
    contents = {path: path.read_bytes() for path in Path("out").glob("*.json*")}
    Path("calls").rename("unmounted")
    status, _, err = run_estimate(*arguments)
    assert (status, "unreachable" in err) == (1, True)
    assert contents
    assert all(content and path.read_bytes() == content for path, content in contents.items())
