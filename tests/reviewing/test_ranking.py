import numpy as np
import pytest

from dercast.core.turns import Turns
from dercast.correction.edits import Relabel, Rename, Split, apply_edits
from dercast.estimation.results import Estimate, Fault, TurnWithRisk
from dercast.reviewing.embeddings import find_split_time
from dercast.reviewing.ranking import Ranker
from dercast.reviewing.transcript import Transcript


def build_frame_embeddings(true_speakers):
    """Return 2 s of noisy frames for each index in `true_speakers`."""
    frames = np.eye(16)[np.repeat(true_speakers, 20)]
    return (frames + np.random.default_rng(0).normal(0, 0.3, frames.shape)).astype(np.float16)


def build_ranking(rows, edits=(), faults=()):
    """Rank 2 s turns, given as (true speaker index, label, risk[, suggested speaker, its probability])."""
    turns = [
        TurnWithRisk(2.0 * index, 2.0 * index + 2, label, risk, None, *suggestion)
        for index, (_, label, risk, *suggestion) in enumerate(rows)
    ]
    revision = apply_edits(Turns.from_tuples(turn[:3] for turn in turns), edits)
    ranker = Ranker(
        Estimate("call", None, "ok", turns=turns, faults=faults),
        build_frame_embeddings([row[0] for row in rows]),
    )
    return ranker.rank(Transcript.from_revision(revision, edits))


def test_before_any_decision_the_ranking_is_the_estimate():
    ranking = build_ranking(
        [(0, "A", 0.1), (1, "A", 0.8, "B", 0.7), (1, "B", None), (2, "B", 0.6, "new_speaker_1", 0.5)]
    )
    assert ranking.risks == pytest.approx([0.1, 0.8, 0, 0.6])
    assert ranking.sort_lines(0.2).tolist() == [1, 3, 0, 2]
    assert ranking.suggestions == [(None, None), ("B", 0.7), (None, None), ("C", 0.5)]


def test_a_new_speaker_is_suggested_for_similar_lines_only():
    rows = [(0, "A", 0.1), (1, "A", 0.1)] * 4
    ranking = build_ranking(rows, [Relabel(1, "Bob", 2.0), Relabel(3, "Bob", 6.0)])
    assert [label for label, _ in ranking.suggestions] == [None] * 5 + ["Bob", None, "Bob"]
    assert set(ranking.sort_lines(0.2)[:2].tolist()) == {5, 7}


def test_rejecting_a_suggestion_lowers_the_risk_of_similar_lines():
    rows = [(0, "A", 0.8, "B", 0.8), (0, "A", 0.8, "B", 0.8), (1, "B", 0.1)]
    ranking = build_ranking(rows, [Relabel(0, "A", 0.0)])
    assert ranking.risks[0] == 0
    assert ranking.risks[1] < 0.5


def test_a_suggested_merge_removes_the_risk_between_the_two_labels():
    rows = [(0, "A", 0.05)] * 3 + [(0, "B", 0.9, "A", 0.85)] * 4
    assert build_ranking(rows).suggest_merge() == Rename("B", "A")
    confirmed = build_ranking([*rows, (1, "B", 0.1)], [Relabel(7, "B", 14.0)])
    assert (confirmed.suggestions[3][0], confirmed.suggest_merge()) == ("A", None)
    merged = build_ranking(rows, [Rename("B", "A")])
    assert merged.suggest_merge() is None
    assert merged.risks.max() < 0.06


def test_suggestions_follow_a_renamed_speaker():
    ranking = build_ranking([(0, "A", 0.1), (0, "B", 0.9, "A", 0.8)], [Rename("A", "Ann"), Rename("B", "A")])
    assert ranking.suggestions[1] == ("Ann", 0.8)


def test_a_split_unconfirms_both_parts_until_each_is_relabeled():
    edits = [Relabel(0, "A", 0.0), Split(0, 1.0), Relabel(0, "B", 1.0), Relabel(0, "A", 0.0), Split(0, 1.5)]
    states = [
        build_ranking([(0, "A", 0.5)], edits[:count]).transcript.is_confirmed.tolist()
        for count in range(1, 6)
    ]
    assert states == [[True], [False, False], [False, True], [True, True], [True, False, False]]


def test_a_speaker_change_raises_its_turn_and_is_suggested_after_the_split():
    rows, faults = [(0, "A", 0.0), (1, "B", 0.1)], [Fault("speaker_change", "", 0.8, "A", "B", 0, 1.5, 2.0)]
    assert build_ranking(rows, faults=faults).risks == pytest.approx([0.2, 0.1])
    ranking = build_ranking(rows, [Split(0, 1.5)], faults)
    assert ranking.suggestions == [(None, None), ("B", 0.8), (None, None)]


def test_the_split_time_is_the_change_of_speaker():
    frame_embeddings = build_frame_embeddings([0, 1, 1, 2])
    assert find_split_time(frame_embeddings, 0.5, 6) == pytest.approx(2, abs=0.15)
    assert find_split_time(frame_embeddings, 1, 1.2) == pytest.approx(1.1)
    assert find_split_time(frame_embeddings, 20, 30) == 25
