"""The `evaluate` command, mostly on saved estimates whose true DER is known by construction."""

import json
from pathlib import Path

import pytest

import dercast
from dercast.core.turns import Turns
from dercast.estimation.results import Estimate
from dercast.formats.rttm import format_rttm

IDS = ["a-1", "a-2", "b-1", "b-2"]
TRUE_DERS = {"reference": [0] * 4, "cheap": [0.1, 0.2, 0.3, 0.8], "robust": [0.1, 0.1, 0.0, 0.8]}
ESTIMATED_DERS = [0.2, 0.1, 0.4, 1.6]
COMMAND = [
    "evaluate",
    "--estimates",
    "saved.jsonl",
    "--reference",
    "reference.rttm",
    "--hypothesis",
    "cheap.rttm",
]


def save_estimates(path, estimates):
    Path(path).write_text(
        "".join(json.dumps(estimate.to_dict()) + "\n" for estimate in estimates), encoding="utf-8"
    )


def build_estimates(hypothesis, **fields):
    fields = {"model": "m@1", "protocol": {"collar": 0.0, "overlap": "scored"}} | fields
    return [
        Estimate(
            name, hypothesis, "ok", 10.0, 10.0, der, (der - 0.05, der + 0.15), confusion=confusion, **fields
        )
        for name, der, confusion in zip(IDS, ESTIMATED_DERS, [0.0, 0.1, 0.3, 0.05], strict=True)
    ]


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, ders in TRUE_DERS.items():
        turns = {id: Turns.from_tuples([(10 * der, 10, "x")]) for id, der in zip(IDS, ders, strict=True)}
        Path(f"{name}.rttm").write_text(format_rttm(turns), encoding="utf-8")
    save_estimates("saved.jsonl", build_estimates("cheap") + build_estimates("robust"))


def test_two_hypotheses_give_separate_and_pooled_metrics_and_cost_curves(cli):
    options = ["--hypothesis", "robust.rttm", "--group", "^.", "--plot", "p.svg", "--costs", 1, 6, "--json"]
    status, stdout, _ = cli(*COMMAND, *options)
    result = json.loads(stdout)
    cheap = result["hypotheses"]["cheap"]
    assert (status, result["notes"]) == (0, [])
    assert (cheap["outputs"], cheap["groups"], result["overall"]["outputs"]) == (4, 2, 8)
    assert [cheap[name]["value"] for name in ("mae", "bias", "coverage")] == pytest.approx(
        [0.125, 0.075, 0.25]
    )
    curves = {rule: curve["der"] for rule, curve in result["escalation"]["curves"].items()}
    assert curves["estimated DER"] == pytest.approx([0.35, 0.35, 0.275, 0.275, 0.25])
    assert curves["oracle"] == curves["estimated confusion"] == pytest.approx([0.35, 0.275, 0.25, 0.25, 0.25])
    assert curves["random"] == pytest.approx([0.35, 0.25])
    assert "oracle" in Path("p.svg").read_text(encoding="utf-8")


def test_full_coverage_of_few_recordings_has_a_wide_interval(cli):
    estimates = [Estimate.from_dict(one.to_dict() | {"interval": [0, 2]}) for one in build_estimates("cheap")]
    save_estimates("saved.jsonl", estimates)
    assert "100.0% [39.8%, 100.0%]" in cli(*COMMAND)[1]


def test_table_fits_a_terminal_and_names_stay_text(cli):
    Path("cheap.rttm").rename("$_$.rttm")
    save_estimates("saved.jsonl", build_estimates("light"))
    status, stdout, _ = cli(*COMMAND[:-1], "$_$.rttm", "--plot", "p.png")
    assert status == 0
    assert all(
        word in stdout for word in ("Pearson", "Spearman", "MAE", "RMSE", "Bias", "Predicting the mean")
    )
    assert max(map(len, stdout.splitlines())) <= 80


def test_true_der_uses_the_models_protocol():
    save_estimates("saved.jsonl", build_estimates("cheap", protocol={"collar": 1.0, "overlap": "scored"})[:3])
    result = dercast.evaluate(estimates="saved.jsonl", reference="reference.rttm", hypothesis="cheap.rttm")
    assert [record.score.der for record in result.outputs] == pytest.approx([0, 1 / 8, 2 / 8])


def test_missing_estimate_is_named(cli):
    save_estimates("saved.jsonl", build_estimates("cheap")[1:])
    status, _, stderr = cli(*COMMAND)
    assert status == 0
    assert "no estimate of cheap (error): a-1" in stderr


def test_plot_replaces_only_an_earlier_plot(cli):
    Path("photo.png").write_bytes(b"foreign")
    status, _, stderr = cli(*COMMAND, "--plot", "photo.png")
    assert (status, Path("photo.png").read_bytes()) == (1, b"foreign")
    assert "--overwrite" in stderr
    assert cli(*COMMAND, "--plot", "photo.png", "--overwrite")[0] == 0
    assert cli(*COMMAND, "--plot", "photo.png", "--hypothesis", "robust.rttm")[0] == 0


@pytest.mark.parametrize("with_audio", [True, False])
def test_milliseconds_are_not_read_as_seconds(example, with_audio):
    paths = {"reference": example.with_suffix(".rttm"), "hypothesis": example.with_name("vendor.rttm")}
    expected = dercast.score(*paths.values()).der
    for name, path in paths.items():
        [turns] = dercast.convert(path).values()
        rows = "".join(
            f"meeting,{start * 1000:.0f},{end * 1000:.0f},{speaker}\n" for start, end, speaker, _ in turns
        )
        Path(f"{name}.csv").write_text(f"recording,start,end,speaker\n{rows}", encoding="utf-8")
    options = {"audio": example} if with_audio else {"time_unit": "ms"}
    [record] = dercast.evaluate(reference="reference.csv", hypothesis="hypothesis.csv", **options).outputs
    assert (record.score.der, record.score.total) == pytest.approx((expected, 44.208))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "paper"], "already computed"),
        (["--plot", "reference.rttm"], "--plot must end in"),
        (["--group", "("], "not a regular expression"),
        (["--costs", 1, 2], "exactly two hypotheses"),
        (["--hypothesis", "reference.rttm"], "has no estimates of reference"),
        (["--estimates", "other.jsonl"], "several models"),
        (["--track", 1], "require audio"),
    ],
)
def test_invalid_option_gives_one_error_line(cli, options, message):
    save_estimates("other.jsonl", build_estimates("cheap", model="m@2")[:1])
    status, stdout, stderr = cli(*COMMAND, *options)
    assert (status, stdout, stderr.count("\n")) == (1, "", 1)
    assert message in stderr
