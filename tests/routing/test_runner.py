import io
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from executor_tasks import wait_until
from media import encode_audio, read_all_samples

import dercast
from dercast import DercastError, analysis
from dercast.audio import load_audio
from dercast.diarization import DiarizationPipeline
from dercast.estimation.routing_policy import DEFAULT_FALLBACK_DIARIZER
from dercast.formats import read_turns
from dercast.routing.stages import Stages

SECONDS = 13
SERVICE_TURNS = [(0.0, 5.0, "agent")]


@pytest.fixture
def call_files(tmp_path, speech, monkeypatch):
    """Four recordings of one length."""
    monkeypatch.chdir(tmp_path)
    Path("calls").mkdir()
    for index, name in enumerate("abcd"):
        Path(f"calls/{name}.wav").write_bytes(encode_audio(speech[16_000 * 7 * index :][: 16_000 * SECONDS]))


@pytest.fixture
def window_starts(monkeypatch):
    """The start of each window that the segmentation model is run on, in seconds."""
    start_times, run_segmentation = [], analysis.run_segmentation

    def record_windows(runtime, audio, starts, **options):
        start_times.extend(start / 16_000 for start in starts)
        return run_segmentation(runtime, audio, starts, **options)

    monkeypatch.setattr(analysis, "run_segmentation", record_windows)
    return start_times


def run_cascade(audio="calls", **options):
    results = {r.id: r for r in dercast.diarize_many(audio, system="auto", jobs=1, **options)}
    return results, "".join(sorted(id for id, r in results.items() if r.decision and r.decision.escalated))


def test_a_budget_takes_the_greatest_gains_and_reuses_their_windows(call_files, window_starts):
    results, escalated_ids = run_cascade(budget=0.5, step=5)
    assert sorted(window_starts) == [0] * 4 + [5] * 2 + [10] * 4
    gains = {id: result.decision.estimate.compute_gain(by_confusion=True) for id, result in results.items()}
    assert set(escalated_ids) == set(sorted(gains, key=gains.get)[2:])
    estimator = dercast.Estimator(features=False)
    for id, result in results.items():
        audio = estimator.analyse(f"calls/{id}.wav")
        candidates = [DiarizationPipeline()(audio)]
        if id in escalated_ids:
            candidates.append(replace(DEFAULT_FALLBACK_DIARIZER, step=5)(audio))
            candidates.sort(key=lambda one: estimator.judge(audio, one, id=id, hypothesis="").der)
        assert result.diarization.turns == candidates[0].turns


def test_a_limit_reuses_the_windows_and_a_full_budget_estimates_nothing(
    call_files, window_starts, monkeypatch
):
    limited = dercast.diarize("calls/a.wav", system="auto", escalate_above=0, step=5)
    assert (limited.decision.escalated, sorted(window_starts)) == (True, [0, 5, 10])
    assert limited.decision.estimate.der == pytest.approx(dercast.estimate("calls/a.wav").der)
    monkeypatch.setattr(Stages, "run_first", None)
    monkeypatch.setattr(Stages, "_estimate", None)
    expected = dercast.diarize("calls/a.wav", system=DEFAULT_FALLBACK_DIARIZER, step=5)
    assert dercast.diarize("calls/a.wav", system="auto", budget=1, step=5).turns == expected.turns


def test_the_command_prints_each_decision_with_its_reason(call_files, cli):
    Path("calls/silence.wav").write_bytes(encode_audio(0 * read_all_samples(load_audio("calls/a.wav"))))
    Path("calls/broken.wav").write_text("not audio")
    status, out, err = cli(
        "diarize", "calls", "--system", "auto", "--budget", "0.4", "--output", "out", "--jobs", 2
    )
    assert (status, "broken.wav" in err, "Escalated 2 of 5" in err) == (1, True, True)
    assert (out.count("escalated: estimated DER"), out.count("kept: estimated DER")) == (2, 2)
    assert "kept: no speech" in out
    assert len(list(Path("out").glob("*.rttm"))) == 5


def test_a_callback_is_called_once_for_each_escalated_recording(call_files, window_starts):
    called_ids = []

    def call_service(path):
        called_ids.append(path.stem)
        return SERVICE_TURNS

    _, first_id = run_cascade(robust=call_service, budget=0.25, output="out")
    window_starts.clear()
    results, second_ids = run_cascade(robust=call_service, budget=0.5, output="out")
    assert (called_ids[:1], sorted(called_ids), window_starts) == ([first_id], list(second_ids), [])
    assert [id for id, r in results.items() if not r.resumed] == called_ids[1:]
    assert {id for id, turns in read_turns("out").items() if turns.speakers == ("agent",)} == set(second_ids)
    assert run_cascade(robust=call_service, budget=0, output="out")[1] == ""
    assert all("agent" not in turns.speakers for turns in read_turns("out").values())


def test_a_failing_callback_fails_only_its_recording_and_is_retried(call_files):
    failing_ids = {"b"}

    def call_service(path):
        if path.stem in failing_ids:
            raise ConnectionError("busy")
        return SERVICE_TURNS

    results, escalated_ids = run_cascade(robust=call_service, budget=1, output="out")
    assert (escalated_ids, "busy" in str(results["b"].error)) == ("acd", True)
    assert isinstance(results["b"].error.__cause__, ConnectionError)
    failing_ids.clear()
    assert [
        id for id, r in run_cascade(robust=call_service, budget=1, output="out")[0].items() if not r.resumed
    ] == ["b"]
    results, _ = run_cascade(robust=lambda _: None, budget=1, output="out")
    assert {result.error.code for result in results.values()} == {"invalid_turns"}


def test_a_callback_gets_a_stream_from_its_start(call_files):
    content, received = Path("calls/a.wav").read_bytes(), []

    class Download(io.BytesIO):
        def seekable(self):
            return False

    for file in io.BytesIO(content), Download(content):
        result = dercast.diarize(
            file, robust=lambda f: received.append(f.read()) or SERVICE_TURNS, escalate_above=0
        )
        assert (result.turns.speakers, result.system, received.pop()) == (("agent",), None, content)


def test_a_killed_run_ends_with_the_same_files_as_an_uninterrupted_one(call_files, cli):
    arguments = ["diarize", "calls", "--system", "auto", "--budget", "0.5", "--jobs", "1", "--output"]
    with subprocess.Popen(
        [sys.executable, "-m", "dercast", *arguments, "killed"], stdout=subprocess.PIPE
    ) as run:
        wait_until(Path("killed/b.rttm").exists)
        run.kill()
    assert cli(*arguments, "killed")[0] == cli(*arguments, "uninterrupted")[0] == 0
    assert read_turns("killed") == read_turns("uninterrupted")


def test_a_hypothesis_is_kept_unless_it_is_inaccurate_or_missing(call_files, cli):
    Path("calls/d.wav").write_bytes(encode_audio(0 * read_all_samples(load_audio("calls/a.wav"))))
    dercast.diarize("calls/a.wav", output="own")
    Path("own/b.rttm").write_text("SPEAKER b 1 0 1 <NA> <NA> x <NA> <NA>\n")
    script = "import sys; open('log', 'a').write(sys.argv[1][-5]); print('start,end,speaker\\n0,5,agent')"
    arguments = [
        "diarize",
        "calls",
        "--hypothesis",
        "own",
        "--jobs",
        1,
        "--output",
        "out",
        "--robust-command",
    ]
    arguments.append(shlex.join([sys.executable, "-c", script]))
    status, out, _ = cli(*arguments, "--escalate-above", 0.6)
    assert (status, Path("log").read_text()) == (0, "bc")
    assert "escalated: the hypothesis has no turns" in out and "kept: no speech" in out
    turns = read_turns("out")
    assert (turns["a"], turns["b"].speakers) == (read_turns("own")["a"], ("agent",))
    # Another rule reuses the command's result, and restores the hypothesis that is no longer escalated.
    assert cli(*arguments, "--escalate-confusion", 1)[0] == 0
    assert (read_turns("out")["b"].speakers, Path("log").read_text()) == (("x",), "bc")
    Path("own/b.rttm").write_text("SPEAKER b 1 0 2 <NA> <NA> edited <NA> <NA>\n")
    assert cli(*arguments, "--escalate-confusion", 1)[0] == 0
    assert read_turns("out")["b"].speakers == ("edited",)


def test_the_output_never_replaces_the_hypothesis(call_files):
    dercast.diarize("calls/a.wav", output="own")
    content = Path("own/a.rttm").read_bytes()
    with pytest.raises(DercastError, match="input"):
        dercast.diarize("calls/a.wav", hypothesis="own", output="own", overwrite=True)
    assert Path("own/a.rttm").read_bytes() == content


def test_a_builtin_fallback_replaces_a_hypothesis_only_if_its_estimate_is_lower(call_files):
    light = dercast.diarize("calls/a.wav")
    improved = dercast.diarize("calls/a.wav", hypothesis=[(0, 1, "x")], step=10)
    assert improved.decision.escalated and improved.turns.end > 5
    kept = dercast.diarize("calls/a.wav", hypothesis=light.turns, escalate_above=0, step=10, num_speakers=6)
    assert (kept.turns, kept.system, "hypothesis was kept" in kept.notes[-1]) == (light.turns, None, True)


def test_a_command_without_output_does_not_erase_the_hypothesis(call_files):
    options = {"hypothesis": [(0, 1, "x")], "robust_command": [sys.executable, "-c", ""], "output": "out"}
    with pytest.raises(DercastError, match="returned no turns"):
        dercast.diarize("calls/a.wav", **options)
    assert read_turns("out")["a"].speakers == ("x",)


def test_the_papers_model_serves_the_papers_rule(call_files):
    decision = dercast.diarize("calls/a.wav", system="auto", model="paper", escalate_above=2).decision
    assert (decision.escalated, decision.estimate.confusion, "not above" in decision.reason) == (
        False,
        None,
        True,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0.5}, "system='auto'"),
        ({"system": "pyannote", "robust": len}, "system='auto'"),
        ({"system": "auto", "budget": 1.5}, "budget"),
        ({"system": "auto", "budget": float("nan")}, "budget"),
        ({"system": "auto", "escalate_above": 30}, "escalate.above"),
        ({"system": "auto", "embedder": "nowhere.onnx"}, "nowhere"),
        ({"system": "auto", "model": "paper"}, "cannot predict a gain"),
        ({"robust": "pyannote"}, "must be a function"),
        ({"robust": len, "step": 2}, "omit them"),
        ({"robust": len, "hypothesis": SERVICE_TURNS, "num_speakers": 2}, "num_speakers"),
        ({"system": "light", "hypothesis": SERVICE_TURNS}, "system='auto'"),
        ({"hypothesis": "missing.rttm"}, "missing.rttm"),
        ({"robust": len, "robust_command": [sys.executable]}, "pass one of them"),
        ({"system": "auto", "robust_timeout": 5}, "requires `robust_command`"),
    ],
)
def test_an_invalid_argument_is_rejected_before_any_work(example, options, message):
    with pytest.raises(DercastError, match=message):
        dercast.diarize_many(example, **options)
