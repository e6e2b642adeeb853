"""The word diarization error rate."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError, score
from dercast.scoring import words

REFERENCE = [(0, 4, "A", "Good morning, how are you?"), (4, 8, "B", "Fine, thank you.")]


def count_words(hypothesis, reference=REFERENCE, **options):
    return tuple(score(reference, hypothesis, metrics="wder", **options).counts["wder"])


def align_by_dynamic_programming(reference, hypothesis):
    costs = {(i, j): i + j for i in range(len(reference) + 1) for j in range(len(hypothesis) + 1)}
    for i, j in costs:
        if i and j:
            substitution = costs[i - 1, j - 1] + (reference[i - 1] != hypothesis[j - 1])
            costs[i, j] = min(costs[i, j - 1] + 1, costs[i - 1, j] + 1, substitution)
    i, j = len(reference), len(hypothesis)
    while i and j:
        if costs[i, j] == costs[i, j - 1] + 1:
            j -= 1
        elif costs[i, j] == costs[i - 1, j] + 1:
            i -= 1
        else:
            i, j = i - 1, j - 1
            yield i, j


@given(st.text("abc", max_size=40), st.text("abcd", max_size=40), st.sampled_from([1, 7, 512]))
def test_alignment_equals_dynamic_programming(reference, hypothesis, checkpoint_interval):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "_CHECKPOINT_INTERVAL", checkpoint_interval)
        pairs = list(words.align_words(reference, hypothesis))
    assert pairs == list(align_by_dynamic_programming(reference, hypothesis))


def test_substitutions_count_but_insertions_and_deletions_do_not():
    # "morning" is deleted, "um" inserted, "thanks" substituted, and "fine" has the incorrect speaker.
    hypothesis = [(5, 8, "y", "thanks you um"), (0, 5, "x", "GOOD how are you — fine")]
    assert count_words(hypothesis) == (7, 1)


def test_speakers_are_mapped_one_to_one():
    assert count_words([(0, 8, "x", "good morning how are you fine thank you")]) == (8, 3)


def test_a_hypothesis_word_without_a_speaker_is_an_error():
    assert count_words([REFERENCE[0], (4, 8, None, "fine thank you")]) == (8, 3)


def test_words_outside_the_uem_or_without_a_reference_speaker_are_ignored():
    hypothesis = [(0, 4, "x", REFERENCE[0][3]), (4, 8, "x", REFERENCE[1][3])]
    assert count_words(hypothesis, uem=[(4, 8)]) == (3, 0)
    assert count_words(hypothesis, [REFERENCE[0], (4, 8, None, REFERENCE[1][3])]) == (5, 0)


def test_chinese_is_compared_by_character():
    assert count_words(
        [(0, 3, "x", "你 好再"), (3, 4, "y", "见。")], [(0, 2, "A", "你好"), (2, 4, "B", "再见")]
    ) == (4, 1)


@pytest.mark.parametrize(("metrics", "is_logged"), [("wder", True), ("all", False)])
def test_no_words_give_no_rate(caplog, metrics, is_logged):
    assert score(REFERENCE, [(0, 8, "x")], metrics=metrics).metrics["wder"] is None
    assert ("requires words in both" in caplog.text) == is_logged


def test_too_many_words_are_rejected():
    with pytest.raises(DercastError, match="over the limit of 200,000"):
        count_words([(0, 8, "x", "a " * (words.MAX_WORDS + 1))])
