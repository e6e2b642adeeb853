"""Each line's speaker probabilities, given the model's estimate and the lines confirmed so far."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dercast.core.embeddings import l2_normalize, sum_by_group
from dercast.core.intervals import as_segments
from dercast.core.types import FloatArray, IntArray
from dercast.correction.edits import Relabel, Rename
from dercast.correction.labels import name_new_speaker
from dercast.estimation.results import Estimate, TurnWithRisk
from dercast.reviewing.embeddings import embed_segments
from dercast.reviewing.transcript import Transcript

CONFIDENT_PROBABILITY = 0.6
"""Suggestions this probable can be accepted together, unheard."""

_MIN_PRIOR = 1e-3
_PRIOR_INVERSE_TEMPERATURE = 8.0
_MAX_EVIDENCE_COUNT = 300
"""Only the longest confirmed lines are evidence, which bounds the time of an update."""
_MIN_SUGGESTION_PROBABILITY = 0.25
_MIN_MERGE_PROBABILITY = 0.5


@dataclass(frozen=True)
class Kernel:
    """A confirmed line's weight as evidence about another line, where the model's prior has weight 1.

    Its logarithm is linear in the terms below, fitted on real recordings by `benchmarks/review.py --fit`.
    """

    intercept: float = -9.45
    similarity: float = 10.81
    """The cosine similarity of the two lines."""
    same_label: float = 1.99
    """Whether the input gives them the same label."""
    log_duration: float = -0.98
    """The logarithm of the confirmed line's seconds. A short line's similarities are all lower."""


@dataclass(frozen=True)
class Ranking:
    transcript: Transcript
    labels: Sequence[str]
    """The labels in use, and those that are only suggested."""
    speaker_indices: IntArray
    """(line_count,) each line's index into `labels`."""
    probabilities: FloatArray
    """(line_count, label_count); what a row lacks of 1 belongs to speakers without a label."""

    @cached_property
    def risks(self) -> FloatArray:
        """The probability that each line's speaker is incorrect."""
        rows = np.arange(len(self.speaker_indices))
        return (1 - self.probabilities[rows, self.speaker_indices]).clip(0, 1)

    @property
    def expected_error_seconds(self) -> float:
        return float(self.risks @ self.transcript.durations)

    def sort_lines(self, min_seconds: float) -> IntArray:
        """Return the unconfirmed lines' indices by descending risk. Those under `min_seconds` come last."""
        order = np.lexsort((-self.risks, self.transcript.durations < min_seconds))
        return order[~self.transcript.is_confirmed[order]]

    @cached_property
    def suggestions(self) -> list[tuple[str | None, float | None]]:
        """Each line's most probable other speaker and its probability; Nones if it is improbable."""
        others = self.probabilities.copy()
        others[np.arange(len(others)), self.speaker_indices] = 0
        rows = zip(others.argmax(axis=1).tolist(), others.max(axis=1).tolist(), self.risks > 0.5, strict=True)
        return [
            (self.labels[index], round(probability, 3))
            if probability >= _MIN_SUGGESTION_PROBABILITY
            or (is_likely_incorrect and probability > _MIN_PRIOR)
            else (None, None)
            for index, probability, is_likely_incorrect in rows
        ]

    def list_confident_edits(self) -> list[Relabel]:
        """Return the edits that apply the confident suggestions for whole turns, without confirming them."""
        lines = self.transcript.lines
        part_counts = Counter(line.turn_index for line in lines)
        return [
            Relabel(line.turn_index, label)
            for line, (label, probability) in zip(lines, self.suggestions, strict=True)
            if label and (probability or 0) >= CONFIDENT_PROBABILITY and part_counts[line.turn_index] == 1
        ]

    def suggest_merge(self) -> Rename | None:
        """Return the merge that is expected to correct the most speech, if one is probably right.

        A label with a confirmed line is a speaker of its own.
        """
        durations, label_count = self.transcript.durations, len(self.labels)
        seconds = sum_by_group(self.probabilities * durations[:, None], self.speaker_indices, label_count)
        label_seconds = np.bincount(self.speaker_indices, durations, label_count)
        is_candidate = (seconds > _MIN_MERGE_PROBABILITY * label_seconds[:, None]) & (label_seconds > 0)
        is_candidate[self.speaker_indices[self.transcript.is_confirmed]] = False
        gains = (seconds - seconds.diagonal()[:, None]) * is_candidate
        source, target = divmod(int(gains.argmax()), label_count)
        return Rename(self.labels[source], self.labels[target]) if gains[source, target] > 0 else None


class Ranker:
    """Ranks any edited version of the turns of `estimate`."""

    def __init__(
        self, estimate: Estimate, frame_embeddings: FloatArray, kernel: Kernel | None = None
    ) -> None:
        turns = estimate.turns or ()
        self.frame_embeddings, self.kernel = frame_embeddings, kernel or Kernel()
        self.speaker_changes = [fault for fault in estimate.faults or () if fault.kind == "speaker_change"]
        self._segments = as_segments([(turn.start, turn.end) for turn in turns])
        self._embeddings = embed_segments(frame_embeddings, self._segments)
        self._labels = sorted({turn.speaker for turn in turns})
        index_by_label = {label: index for index, label in enumerate(self._labels)}
        self._speaker_indices = np.array([index_by_label[turn.speaker] for turn in turns])
        suggested_labels = [turn.suggested_speaker for turn in turns]
        for label in suggested_labels + [change.suggested_speaker for change in self.speaker_changes]:
            if label is not None and label not in index_by_label:
                index_by_label[label] = len(self._labels)
                self._labels.append(name_new_speaker(self._labels))
        self._priors = self._compute_priors(turns, index_by_label)
        self._index_by_label = index_by_label

    def _compute_priors(self, turns: Sequence[TurnWithRisk], index_by_label: dict[str, int]) -> FloatArray:
        """Return (turn_count, label_count). Risk that no suggestion explains is divided by similarity."""
        rows, speakers = np.arange(len(turns)), self._speaker_indices
        risks = np.array([turn.risk or 0.0 for turn in turns], np.float32)
        suggested = np.array([index_by_label[turn.suggested_speaker or turn.speaker] for turn in turns])
        suggested_probabilities = np.array([turn.suggestion_probability or 0.0 for turn in turns], np.float32)
        weights = (1 - risks) * np.diff(self._segments)[:, 0].astype(np.float32)
        centroids = l2_normalize(
            sum_by_group(self._embeddings * weights[:, None], speakers, len(self._labels))
        )
        priors: FloatArray = np.exp(_PRIOR_INVERSE_TEMPERATURE * self._embeddings @ centroids.T)
        priors[rows, speakers] = priors[rows, suggested] = 0
        # The 1 stands for a speaker without a label, at similarity 0.
        priors *= ((risks - suggested_probabilities).clip(0) / (priors.sum(axis=1) + 1))[:, None]
        priors[rows, suggested] = suggested_probabilities
        priors[rows, speakers] = 1 - risks
        return priors

    def rank(self, transcript: Transcript) -> Ranking:
        current_labels = [transcript.resolve_label(label) for label in self._labels]
        labels = list(dict.fromkeys([*current_labels, *(line.speaker for line in transcript.lines)]))
        index_by_label = {label: index for index, label in enumerate(labels)}
        turn_indices = np.array([line.turn_index for line in transcript.lines])
        speaker_indices = np.array([index_by_label[line.speaker] for line in transcript.lines])
        columns = np.array([index_by_label[label] for label in current_labels])
        priors = self._compute_line_priors(transcript, turn_indices)
        probabilities = sum_by_group(priors.T, columns, len(labels)).T
        if transcript.is_confirmed.any():
            probabilities = self._update(probabilities, transcript, turn_indices, speaker_indices)
        return Ranking(transcript, labels, speaker_indices, probabilities)

    def _compute_line_priors(self, transcript: Transcript, turn_indices: IntArray) -> FloatArray:
        """Return each line's turn's prior, mixed with that of a speaker change by the fraction it covers."""
        priors = self._priors[turn_indices]
        for change in self.speaker_changes:
            assert change.turn_index is not None and change.suggested_speaker and change.probability
            rows = slice(*np.searchsorted(turn_indices, [change.turn_index, change.turn_index + 1]))
            overlaps = np.diff(transcript.segments[rows].clip(change.start, change.end))
            fractions = overlaps / transcript.durations[rows, None].clip(1e-9)
            change_prior = np.zeros(len(self._labels))
            change_prior[self._speaker_indices[change.turn_index]] = 1 - change.probability
            change_prior[self._index_by_label[change.suggested_speaker]] = change.probability
            priors[rows] += fractions * (change_prior - self._priors[change.turn_index])
        return priors

    def _update(
        self, priors: FloatArray, transcript: Transcript, turn_indices: IntArray, speaker_indices: IntArray
    ) -> FloatArray:
        """Scale each prior by the ratio of observed to expected speakers among similar confirmed lines.

        A ratio, unlike a vote, is not biased by the reviewer's hearing the riskiest lines first.
        """
        embeddings = self._embeddings[turn_indices]
        is_split = (transcript.segments != self._segments[turn_indices]).any(axis=1)
        embeddings[is_split] = embed_segments(self.frame_embeddings, transcript.segments[is_split])
        confirmed = np.flatnonzero(transcript.is_confirmed)
        evidence = confirmed[np.argsort(-transcript.durations[confirmed])[:_MAX_EVIDENCE_COUNT]]
        input_speakers, kernel = self._speaker_indices[turn_indices], self.kernel
        weights = embeddings @ (kernel.similarity * embeddings[evidence].T)
        weights += np.float32(kernel.same_label) * (input_speakers[:, None] == input_speakers[evidence])
        weights += kernel.intercept + kernel.log_duration * np.log(
            transcript.durations[evidence].clip(0.1, 10)
        )
        np.exp(weights, out=weights)

        priors = np.column_stack([priors, 1 - priors.sum(axis=1)]).clip(_MIN_PRIOR / priors.shape[1])
        one_hot = np.eye(priors.shape[1], dtype=np.float32)
        observed, expected = weights @ one_hot[speaker_indices[evidence]], weights @ priors[evidence]
        posteriors = priors * (observed + priors) / (expected + priors)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        posteriors[confirmed] = one_hot[speaker_indices[confirmed]]
        return np.asarray(posteriors[:, :-1])


def estimate_remaining_confusion(estimate: Estimate, initial: Ranking, current: Ranking) -> float:
    """Return the confusion rate of `current`. That of `initial`, the unedited turns, is `estimate`'s.

    Confusion that the lines' risks do not explain, as in a part of a line, is spread over all lines.
    """
    assert estimate.confusion is not None and estimate.total
    rate_per_second = min(estimate.confusion / max(initial.expected_error_seconds, 1e-9), 1 / estimate.total)
    unexplained = max(estimate.confusion - rate_per_second * initial.expected_error_seconds, 0)
    durations = current.transcript.durations
    unconfirmed_fraction = durations[~current.transcript.is_confirmed].sum() / max(
        float(durations.sum()), 1e-9
    )
    return float(rate_per_second * current.expected_error_seconds + unexplained * unconfirmed_fraction)
