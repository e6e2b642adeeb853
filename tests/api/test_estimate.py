import gc
import inspect
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from media import encode_audio

import dercast
from dercast import DercastError
from dercast.audio import AudioBuffer
from dercast.cli import build_parser
from dercast.estimation.estimator import Estimator
from dercast.pretrained.session import InferenceSession

KEYS = (
    "format id hypothesis status duration total der interval miss false_alarm confusion "
    "regions turns advice features model protocol"
)


def test_each_recording_gets_a_line_with_its_status(write_calls, run_estimate):
    write_calls("a", "b", "c", "d")
    Path("vendor/b.rttm").unlink()
    Path("calls/c.wav").write_text("not audio")
    Path("vendor/d.rttm").write_text("")
    status, lines, err = run_estimate("calls", "--hypothesis", "vendor")
    assert [(line["id"], line["hypothesis"], line["status"], line["der"] is None) for line in lines] == [
        ("a", "vendor", "ok", False),
        ("b", "vendor", "no-hypothesis", True),
        ("c", "vendor", "error", True),
        ("d", "vendor", "ok", False),
    ]
    assert [line["code"] for line in lines] == [None, None, "invalid_audio", None]
    assert all(line.keys() >= set(KEYS.split()) for line in lines)
    assert (status, err.count("c.wav"), "c.wav" in lines[2]["message"]) == (1, 1, True)
    assert run_estimate("calls/a.wav", "calls/b.wav", "--hypothesis", "vendor")[0] == 0


def test_workers_give_the_same_lines_in_the_same_order(write_calls, run_estimate):
    write_calls("a", "b", "c")
    status, lines, _ = run_estimate("calls")
    assert (status, [line["hypothesis"] for line in lines]) == (0, ["light with ge2e"] * 3)
    for line in lines:  # DNSMOS may run on one thread or two, which can change its last bit.
        line["features"]["dnsmos"] = pytest.approx(line["features"]["dnsmos"], abs=1e-5)
    assert run_estimate("calls", "--jobs", "2")[:2] == (0, lines)


def test_omitting_the_features_changes_nothing_else(write_calls, run_estimate):
    write_calls("a")
    [full], [reduced] = (run_estimate("calls", *flags)[1] for flags in ([], ["--no-features"]))
    assert {key for key in full if full[key] != reduced[key]} == {"features", "inputs"}
    assert reduced["features"] == dict.fromkeys(full["features"])
    assert run_estimate("calls", "--no-features", "--model", "paper")[1][0]["features"]["dnsmos"] > 0


@pytest.mark.parametrize("flags", [[], ["--csv=a.csv"], ["--output=a.jsonl"], ["--report=a.html"]])
def test_dnsmos_runs_only_if_its_score_is_written(write_calls, cli, monkeypatch, flags):
    write_calls("a")
    inputs, run = set(), InferenceSession.__call__
    monkeypatch.setattr(
        InferenceSession, "__call__", lambda session, **feeds: inputs.update(feeds) or run(session, **feeds)
    )
    assert cli("estimate", "calls", *flags)[0] == 0
    assert ("input_1" in inputs) == (flags not in ([], ["--csv=a.csv"]))


def test_several_hypotheses_are_ranked_from_one_analysis(write_calls, run_estimate, monkeypatch):
    write_calls("a")
    Path("nothing.rttm").write_text("")
    Path("long.rttm").write_text("SPEAKER a 1 0 60 <NA> <NA> x <NA> <NA>\n")
    analyze_calls, analyse = [], Estimator.analyse
    monkeypatch.setattr(Estimator, "analyse", lambda *a, **k: analyze_calls.append(a) or analyse(*a, **k))
    status, lines, _ = run_estimate(
        "calls", *(f"--hypothesis={h}" for h in ("nothing.rttm", "vendor", "long.rttm"))
    )
    assert [(line["hypothesis"], line["rank"]) for line in lines] == [
        ("nothing", 2),
        ("vendor", 1),
        ("long", None),
    ]
    assert (status, len(analyze_calls)) == (1, 1)


def test_each_recording_gets_its_own_embeddings(write_calls, run_estimate, monkeypatch):
    write_calls("a", "b")
    Path("embeddings").mkdir()
    np.savez("embeddings/a.npz", embeddings=np.eye(3), start=[0, 1, 2], end=[1, 2, 3])
    received, judge = {}, Estimator.judge
    monkeypatch.setattr(
        Estimator, "judge", lambda *a, **k: received.update({k["id"]: k["embeddings"]}) or judge(*a, **k)
    )
    status, lines, _ = run_estimate("calls", "--hypothesis", "vendor", "--embeddings", "embeddings")
    assert received["a"].vectors.tolist() == np.eye(3).tolist()
    assert (status, "b.npz" in lines[1]["message"]) == (1, True)


def test_a_manifests_columns_pass_through(write_calls, run_estimate):
    write_calls("a", "b")
    Path("m.csv").write_text("audio,hypothesis,day\ncalls/a.wav,vendor/a.rttm,mon\ncalls/b.wav,,tue\n")
    assert [(line["status"], line["columns"]) for line in run_estimate("m.csv")[1]] == [
        ("ok", {"day": "mon"}),
        ("no-hypothesis", {"day": "tue"}),
    ]


def test_without_audio_it_says_that_it_has_only_the_turns(write_calls, run_estimate):
    write_calls("a", "b")
    status, lines, err = run_estimate("--hypothesis", "vendor")
    assert (status, [line["id"] for line in lines], "turns-only" in err) == (0, ["a", "b"], True)


def test_fail_above_has_its_own_status_and_an_error_wins(write_calls, cli):
    write_calls("a")
    Path("vendor/a.rttm").write_text("")
    arguments = "estimate", "--hypothesis", "vendor", "calls"
    assert cli(*arguments, "--fail-above", "50%")[0] == 3
    assert cli(*arguments, "--fail-above", "2")[0] == 0
    write_calls("b")
    Path("calls/b.wav").write_text("")
    assert cli(*arguments, "--fail-above", "0.5")[0] == 1
    with pytest.raises(SystemExit, match="2"):
        cli(*arguments, "--fail-above", "20")


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["calls", "--model", "nowhere"], "nowhere"),
        (["calls", "--embedder", "nowhere"], "nowhere"),
        (["calls", "--networks", "nowhere"], "nowhere"),
        (["calls", "--hypothesis", "nowhere"], "nowhere"),
        (["calls", "--expect", "ghosts"], "ghosts"),
        (["calls", "--hypothesis", "vendor", "--step", "2"], "--system"),
        (["calls", "--embeddings", "one.npz"], "<id>.npz"),
        (["missing.wav"], "missing.wav"),
        (["--hypothesis", "vendor", "--model", "paper"], "audio"),
        ([], "pass audio"),
    ],
)
def test_an_invalid_argument_gets_a_one_line_error(write_calls, cli, arguments, expected_text):
    write_calls("a", "b")
    status, out, err = cli("estimate", *arguments)
    assert (status, out, len(err.splitlines()), expected_text in err) == (1, "", 1, True)


def test_the_function_takes_paths_files_and_arrays_without_loading_again(write_calls, speech, monkeypatch):
    write_calls("a")
    expected = dercast.estimate("calls/a.wav", "vendor/a.rttm")
    monkeypatch.setattr(
        InferenceSession, "__init__", lambda *_: pytest.fail("a pretrained model was loaded again")
    )
    with Path("calls/a.wav").open("rb") as file:
        assert dercast.estimate(file, [(0, 4, "x")]).der == expected.der
    from_array = dercast.estimate(speech[:64_000], [(0, 4, "x")], sample_rate=16_000, uem=[(0, 4)])
    assert from_array.der == pytest.approx(expected.der, abs=0.02)
    for several in ("calls",), (["calls/a.wav"],), ("calls/a.wav", ["vendor", "vendor/a.rttm"]):
        with pytest.raises(DercastError, match="estimate_many"):
            dercast.estimate(*several)
    with pytest.raises(DercastError, match=r"missing\.wav"):
        dercast.estimate("missing.wav")


@pytest.mark.parametrize("model", ["default", "paper"])
def test_one_loaded_estimator_serves_many_threads(write_calls, speech, monkeypatch, model):
    write_calls("a", "b")
    estimator = dercast.Estimator(model, threads=2)

    def estimate_der(audio):
        return dercast.estimate(audio, [(0, 2, "x"), (2, 4, "y")], model=estimator).der

    def build_sources():
        return ["calls/a.wav", io.BytesIO(Path("calls/b.wav").read_bytes()), speech[160_000:240_000]]

    with ThreadPoolExecutor(6) as threads:  # First, so that they race to load the pretrained models.
        concurrent_ders = list(threads.map(estimate_der, build_sources() + build_sources()))
    monkeypatch.setattr(
        InferenceSession, "__init__", lambda *_: pytest.fail("a pretrained model was loaded again")
    )
    monkeypatch.setattr(Estimator, "__init__", lambda *_, **__: pytest.fail("the model was loaded again"))
    assert concurrent_ders == 2 * [estimate_der(audio) for audio in build_sources()]
    assert [e.status for e in dercast.estimate_many("calls", "vendor", model=estimator, jobs=2)] == ["ok"] * 2
    with pytest.raises(DercastError, match="its own settings"):
        dercast.estimate("calls/a.wav", model=estimator, expect="noise")


def test_one_recording_imports_nothing_for_batches(write_calls):
    write_calls("a")
    script = "import sys, dercast.cli; dercast.cli.main(['estimate', 'calls/a.wav']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "DER" in out
    assert not {"dercast.execution.workers", "distributed", "filelock", "sqlite3"} & set(out.split())


@pytest.mark.parametrize(("command", "required"), [("estimate", []), ("diarize", ["--output", "x"])])
def test_flags_and_keywords_are_the_same(command, required):
    flags = vars(build_parser([command]).parse_args([command, *required])).keys()
    keywords = inspect.signature(getattr(dercast, f"{command}_many")).parameters.keys()
    python_only = {"sample_rate", "check_missing"} if command == "estimate" else {"sample_rate", "robust"}
    assert flags - {"command", "run", "verbose", "json", "fail_above"} == keywords - python_only


@pytest.mark.parametrize("command", ["estimate", "diarize"])
def test_the_single_and_batch_functions_declare_the_same_keywords(command):
    single, batch = (
        {
            p.name: (p.kind, p.default)
            for p in inspect.signature(getattr(dercast, name)).parameters.values()
            if p.name != "audio"
        }
        for name in (command, f"{command}_many")
    )
    batch_only = {"manifest", "check_missing", *(["budget"] if command == "estimate" else [])}
    assert single == {name: batch[name] for name in batch.keys() - batch_only}


def test_a_finished_recording_is_freed_without_the_collector(write_calls):
    write_calls("a", "b")
    gc.collect()
    before = sum(type(value) is AudioBuffer for value in gc.get_objects())
    gc.disable()
    try:
        list(dercast.estimate_many("calls", "vendor", system="light", jobs=1))
        assert sum(type(value) is AudioBuffer for value in gc.get_objects()) == before
    finally:
        gc.enable()


def test_fail_above_rejects_a_missing_hypothesis_unless_the_recording_has_no_speech(
    write_calls, run_estimate
):
    write_calls("a", "b")
    Path("calls/silent.wav").write_bytes(encode_audio(np.zeros(32_000)))
    Path("vendor/b.rttm").unlink()
    arguments = "calls", "--hypothesis", "vendor", "--output", "results.jsonl", "--no-features"
    status, lines, _ = run_estimate(*arguments)
    assert (status, [line["status"] for line in lines]) == (0, ["ok", "no-hypothesis", "no-hypothesis"])
    status, lines, err = run_estimate(*arguments, "--fail-above", "2")
    assert (status, [line["status"] for line in lines]) == (3, ["ok", "no-hypothesis", "no-speech"])
    assert "1 of 3 hypotheses are missing" in err
    Path("calls/b.wav").unlink()
    assert run_estimate(*arguments, "--fail-above", "2")[0] == 0


def test_every_error_result_has_a_code(write_calls, run_estimate):
    write_calls("a", "b", "c", "d")
    Path("calls/a.wav").unlink()
    Path("vendor/b.rttm").write_text("SPEAKER b 1 soon 1 <NA> <NA> x\n")
    Path("vendor/d.rttm").write_text("SPEAKER d 1 0 60 <NA> <NA> x <NA> <NA>\n")
    Path("all.uem").write_text("a 1 0 4\nb 1 0 4\nd 1 0 4\n")
    status, lines, _ = run_estimate(
        *(f"calls/{name}.wav" for name in "abcd"), "--hypothesis=vendor", "--uem=all.uem"
    )
    assert (status, {line["status"] for line in lines}) == (1, {"error"})
    assert len({line["code"] for line in lines} - {None, "invalid_input"}) == 4


@pytest.mark.parametrize("options", [{}, {"output": "results.jsonl"}])
def test_the_function_raises_with_the_code(write_calls, options):
    write_calls("a")
    Path("calls/a.wav").write_text("not audio")
    with pytest.raises(DercastError) as raised:
        dercast.estimate("calls/a.wav", **options)
    assert raised.value.code == "invalid_audio"


def test_a_bug_reaches_the_caller_and_is_not_saved_as_a_result(write_calls, monkeypatch):
    write_calls("a", "b")
    monkeypatch.setattr(Estimator, "judge", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dercast.estimate("calls/a.wav", "vendor/a.rttm")
    with pytest.raises(ZeroDivisionError):
        list(dercast.estimate_many("calls", "vendor", output="results.jsonl"))
    assert Path("results.jsonl").read_text() == ""
