import csv
import json
from pathlib import Path

import pytest
from media import encode_audio

import dercast
from dercast.estimation.estimator import Estimator
from dercast.estimation.result_file import read_results


@pytest.fixture
def call_files(tmp_path, speech, monkeypatch):
    """Equally long recordings whose hypothesis is accurate, inaccurate or missing, and two without a DER."""
    monkeypatch.chdir(tmp_path)
    Path("calls").mkdir()
    for name in ("accurate", "inaccurate", "missing", "silent"):
        Path(f"calls/{name}.wav").write_bytes(encode_audio(speech[: 16_000 * 9] * (name != "silent")))
    Path("calls/unreadable.wav").write_text("not audio")
    dercast.diarize("calls/accurate.wav", output="own")
    for name in ("inaccurate", "unreadable"):
        Path(f"own/{name}.rttm").write_text(f"SPEAKER {name} 1 0 1 <NA> <NA> x <NA> <NA>\n")


def list_decisions(results):
    return [result.decision and result.decision.escalate for result in results]


def test_another_rule_updates_saved_decisions_without_estimating(call_files, cli, monkeypatch):
    arguments = ["estimate", "calls", "--hypothesis", "own", "--output", "out.jsonl", "--jobs", 1]
    arguments.append("--no-features")
    _, out, _ = cli(*arguments, "--escalate-above", "50%", "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line.get("decision", {}).get("escalate") for line in lines] == [False, True, True, False, None]
    assert lines[1]["decision"]["reason"].endswith("DER is above the limit of 50.0%")
    assert list_decisions(read_results("out.jsonl")) == [False, True, True, False, None]

    monkeypatch.setattr(Estimator, "_estimate_with_audio", None)
    _, out, _ = cli(*arguments, "--budget", 0.25, "--csv", "out.csv")
    assert "Escalate 1 of 4:\n- missing (own)" in out
    assert list_decisions(read_results("out.jsonl")) == [False, False, True, False, None]
    rows = csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["escalate"] for row in rows] == ["False", "False", "True", "False", ""]


def test_a_decision_requires_a_rule_but_no_audio(example):
    hypothesis = example.with_name("vendor.rttm")
    assert "decision" not in dercast.estimate(None, hypothesis).to_dict()
    results = [dercast.estimate(None, hypothesis, escalate_confusion=limit) for limit in (0, 1)]
    assert list_decisions(results) == [True, False]
    assert dercast.Estimate.from_dict(results[0].to_dict()).decision == results[0].decision


def test_a_confusion_limit_requires_a_model_that_predicts_confusion(example):
    with pytest.raises(dercast.DercastError, match="`escalate_confusion` requires a model"):
        dercast.estimate(example, model="paper", escalate_confusion=0.1)
