import json
import sys
from dataclasses import replace
from html.parser import HTMLParser

import nbformat
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient

import dercast
from dercast.correction.planning import Change
from dercast.correction.results import Correction
from dercast.diarization import Diarization
from dercast.execution.diarization_job import DiarizationResult

MARKUP = "<img src=x>$\\a$"
REFERENCE = [(0, 4, MARKUP), (4, 10, "B")]
HYPOTHESIS = [(0, 5, MARKUP, MARKUP), (5, 9, "y")]


class TagCollector(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def estimate(example):
    vendor = json.loads(example.with_name("vendor.json").read_text())
    return dercast.estimate(example.read_bytes(), vendor, features=False)


def test_estimate_has_a_short_repr_a_table_and_a_timeline(estimate):
    assert f"der={round(estimate.der, 4)}" in repr(estimate) and len(repr(estimate)) < 150
    assert estimate.to_dataframe().risk.tolist() == [turn.risk for turn in estimate.turns]
    page = TagCollector(estimate._repr_html_())
    assert "svg" in page.tags and f"{estimate.der:.1%}" in page.text
    axes = estimate.plot(Figure().add_subplot())
    drawn_count = sum(len(collection.get_paths()) for collection in axes.collections[-3:])
    assert 0 < drawn_count <= len(estimate.regions)


def test_results_are_accepted_as_inputs(example, estimate):
    reference = example.with_suffix(".rttm")
    expected = dercast.score(reference, example.with_name("vendor.json")).der
    for value in (estimate, estimate.turns, estimate.to_dataframe(), estimate.to_dict()):
        assert dercast.score(reference, value).der == expected
    for results in (estimate, [estimate], iter([estimate])):
        assert dercast.summarize(results).to_dataframe().der.tolist() == [pytest.approx(estimate.der)]
    sample = dercast.sample([estimate], count=1)
    audit = dercast.audit([estimate], sample=sample, reference={estimate.id: reference})
    assert audit.to_dataframe().der.tolist() == [pytest.approx(expected)]
    evaluation = dercast.evaluate(
        reference={estimate.id: reference}, hypothesis=estimate, estimates=[estimate]
    )
    assert evaluation.to_dataframe()["true"].tolist() == [expected]
    with pytest.raises(dercast.DercastError, match="paths or estimates, got dict"):
        dercast.summarize(estimate.to_dict())


def test_every_result_shows_markup_as_text(estimate):
    table = dercast.score({MARKUP: REFERENCE}, [{MARKUP: HYPOTHESIS}, {MARKUP: REFERENCE}])
    scores, turns = table["hypothesis 1"], dercast.Turns.from_tuples(HYPOTHESIS)
    estimates = [replace(estimate, id=MARKUP, hypothesis=MARKUP + suffix, notes=(MARKUP,)) for suffix in "12"]
    plottable = [table, scores, scores[MARKUP], turns, Diarization(turns, None), estimates[0]]
    others = [
        dercast.estimate(hypothesis=HYPOTHESIS),
        dercast.compare({MARKUP: scores, "b": scores}),
        dercast.compare(estimates),
        dercast.summarize(estimates),
        dercast.sample(estimates, count=1),
        Correction("a", None, "ok", (Change("relabel", MARKUP),)),
        DiarizationResult(MARKUP, Diarization(turns, None)),
    ]
    for result in plottable + others:
        page = TagCollector(result._repr_html_())
        assert MARKUP in page.text and not page.tags & {"img", "script"}
        assert len(repr(result)) < 200 and len(result.to_dataframe()) and json.dumps(result.to_dict())
    for result in plottable:
        result.plot(Figure().add_subplot()).figure.draw_without_rendering()  # An invalid formula would raise.


def test_score_timeline_locates_each_error():
    scores = dercast.score(REFERENCE, HYPOTHESIS)
    assert repr(scores.overall).startswith("Score(der=0.2, ")
    lanes = scores.plot(Figure().add_subplot()).collections[-3:]
    extents = [[tuple(path.get_extents().intervalx) for path in lane.get_paths()] for lane in lanes]
    assert extents == [[(9, 10)], [], [(4, 5)]]


def test_html_of_a_large_result_is_bounded():
    turns = dercast.Turns.from_tuples((index, index + 0.5, str(index % 500)) for index in range(20_000))
    assert len(turns._repr_html_()) < 50_000


def test_result_without_turns_keeps_its_columns():
    failed = dercast.Estimate("call", None, "error", message="cannot be decoded")
    assert "cannot be decoded" in repr(failed) and "cannot be decoded" in failed._repr_html_()
    assert list(failed.to_dataframe())[:4] == ["start", "end", "speaker", "risk"]
    with pytest.raises(dercast.DercastError, match="no turns to plot"):
        failed.plot()


def test_pandas_is_optional(estimate, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "<table>" in estimate._repr_html_()
    with pytest.raises(ImportError, match="pip install pandas"):
        estimate.to_dataframe()


def test_example_notebook_runs(example):
    notebook = nbformat.read(example.with_name("tour.ipynb"), as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": example.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {"text/html", "image/png"} <= {kind for output in outputs for kind in output.get("data", ())}
