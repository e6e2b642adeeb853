"""How long a simulated reviewer listens, in `dercast review`'s order, to correct 80% of the confusion.

    python benchmarks/review.py DATA WORK [--estimates DIR] [--fit]

DATA has a directory for each corpus, with `audio` and `reference.rttm`. DIR (by default WORK/estimates) has
`<corpus>.jsonl` from `dercast estimate --output`, by a model that was not trained on that corpus. Frame
embeddings are cached in WORK/frames. `--fit` fits `Kernel`, on all corpora and leaving out each.

The reviewer hears each line whole and knows the reference. It splits a line where the speaker changes for
a second or more, and gives each part its main speaker. It never merges speakers, and hears no samples
and no silence, in any order.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from dercast import Estimate, Estimator, Turns
from dercast.audio import find_audio_files
from dercast.correction.edits import Relabel, Split, apply_edits
from dercast.formats import read_turns
from dercast.reports.messages import MIN_AUDIBLE_SECONDS
from dercast.reviewing.ranking import Kernel, Ranker, estimate_remaining_confusion
from dercast.reviewing.transcript import Transcript
from dercast.scoring import score_recording

STRATEGIES = ("in order", "by risk", "updated", "editor", "oracle")
"""`updated` reranks after each line; `editor` also accepts confident suggestions unheard, at every step;
`oracle` hears lines in the order of their true confusion."""
MIN_CONFUSION = 0.02
STEP_SECONDS = 0.05
TARGET_FRACTION = 0.8
MIN_SPLIT_SECONDS = 1.0
MAX_CHECKPOINTS = 40
"""A longer hypothesis is reranked and scored after batches of lines, which understates the updates."""


@dataclass
class Example:
    corpus: str
    estimate: Estimate
    reference: Turns
    frame_embeddings: np.ndarray

    def __post_init__(self):
        self.turns = Turns.from_tuples(turn[:3] for turn in self.estimate.turns)
        self.score = score_recording(self.reference, self.turns)
        speakers, self.activity = self.compute_activity(self.reference)
        labels, hypothesis_activity = self.compute_activity(self.turns)
        overlaps = self.activity @ hypothesis_activity.T
        self.labels = [f"reference {speaker}" for speaker in speakers]
        for row, column in zip(*linear_sum_assignment(-overlaps), strict=True):
            self.labels[row] = labels[column] if overlaps[row, column] else self.labels[row]

    def compute_activity(self, turns):
        segments = turns.get_speaker_segments()
        activity = np.zeros((len(segments), round(self.estimate.duration / STEP_SECONDS) + 1), np.float32)
        for row, spans in zip(activity, segments.values(), strict=True):
            for start, stop in np.rint(spans / STEP_SECONDS).astype(int):
                row[start:stop] = 1
        return list(segments), activity

    def find_label(self, start, end, label):
        """Return the main speaker's label, or `label` if that speaker is as active."""
        counts = self.activity[:, round(start / STEP_SECONDS) : round(end / STEP_SECONDS)].sum(axis=1)
        count = counts[self.labels.index(label)] if label in self.labels else 0
        return self.labels[counts.argmax()] if 0.8 * counts.max() > count else label

    def decide_line(self, line):
        """Return the edits of a reviewer who has played `line`."""
        times = np.linspace(line.start, line.end, max(int((line.end - line.start) / 0.25), 1) + 1).tolist()
        active = [(start, self.find_label(start, end, None)) for start, end in pairwise(times)]
        starts = []
        for label, group in groupby((item for item in active if item[1]), lambda item: item[1]):
            run = list(group)
            if len(run) * 0.25 >= MIN_SPLIT_SECONDS and (not starts or starts[-1][1] != label):
                starts.append((run[0][0], label))
        boundaries = [line.start, *(time for time, _ in starts[1:]), line.end]
        return [Split(line.turn_index, time) for time in boundaries[1:-1]] + [
            Relabel(line.turn_index, self.find_label(start, end, line.speaker), start)
            for start, end in pairwise(boundaries)
        ]

    def measure_incorrect_fraction(self, line):
        activity = self.activity[:, round(line.start / STEP_SECONDS) : round(line.end / STEP_SECONDS)]
        correct = activity[self.labels.index(line.speaker)].sum() if line.speaker in self.labels else 0
        return (activity.any(axis=0).sum() - correct) / max(activity.shape[1], 1)


def simulate_review(example, strategy, kernel):
    """Return rows of (seconds played, confusion seconds, estimated confusion rate), until the target."""
    ranker = Ranker(example.estimate, example.frame_embeddings, kernel)
    initial = ranker.rank(Transcript.from_revision(apply_edits(example.turns, []), []))
    edits, seconds, played_turns, rows = [], 0.0, set(), []
    batch_size = -(-len(example.turns) // MAX_CHECKPOINTS)
    fixed_order = {
        "in order": lambda line: line.start,
        "oracle": lambda line: -example.measure_incorrect_fraction(line),
    }.get(strategy)
    fixed_lines = sorted(initial.transcript.lines, key=fixed_order) if fixed_order else None
    while True:
        revision = apply_edits(example.turns, edits)
        transcript = Transcript.from_revision(revision, edits)
        ranking = ranker.rank(transcript) if strategy in ("updated", "editor") else initial
        confusion = score_recording(example.reference, revision.to_turns()).confusion
        rows.append((seconds, confusion, estimate_remaining_confusion(example.estimate, initial, ranking)))
        if confusion <= (1 - TARGET_FRACTION) * rows[0][1] or transcript.is_confirmed.all():
            return np.array(rows)
        if strategy == "editor" and (confident_edits := ranking.list_confident_edits()):
            edits += confident_edits
            continue
        lines = fixed_lines or [ranking.transcript.lines[i] for i in ranking.sort_lines(MIN_AUDIBLE_SECONDS)]
        for line in [line for line in lines if line.turn_index not in played_turns][:batch_size]:
            edits += example.decide_line(line)
            played_turns.add(line.turn_index)
            seconds += line.end - line.start


def load_examples(data, work, estimates_directory):
    """Yield the hypotheses that have confusion to correct."""
    estimator = Estimator(features=False)
    for path in sorted(estimates_directory.glob("*.jsonl")):
        references = read_turns(data / path.stem / "reference.rttm")
        audio_paths = {audio.stem: audio for audio in find_audio_files(data / path.stem / "audio")}
        for line in path.read_text().splitlines():
            estimate = Estimate.from_dict(json.loads(line))
            if not estimate.turns:
                continue
            reference = references[estimate.id]
            score = score_recording(reference, Turns.from_tuples(turn[:3] for turn in estimate.turns))
            if score.confusion < MIN_CONFUSION * score.total:
                continue
            cache_path = work / "frames" / path.stem / f"{estimate.id}.npy"
            if not cache_path.exists():
                cache_path.parent.mkdir(parents=True, exist_ok=True)
                np.save(cache_path, estimator.analyse(audio_paths[estimate.id]).frame_embeddings)
            yield Example(path.stem, estimate, reference, np.load(cache_path, mmap_mode="r").view(np.ndarray))


def build_fitting_cases(example):
    """Yield partly reviewed transcripts, with each line's true label."""
    ranker = Ranker(example.estimate, example.frame_embeddings)
    initial = ranker.rank(Transcript.from_revision(apply_edits(example.turns, []), []))
    true_labels = [example.find_label(*turn[:3]) for turn in example.turns]
    order = initial.sort_lines(MIN_AUDIBLE_SECONDS).tolist()
    for fraction in (0.08, 0.25):
        indices = order[: max(round(fraction * len(order)), 1)]
        edits = [Relabel(index, true_labels[index], example.estimate.turns[index].start) for index in indices]
        yield ranker, Transcript.from_revision(apply_edits(example.turns, edits), edits), true_labels


def compute_log_loss(cases, kernel):
    """Return the mean over `cases` of the unconfirmed lines' cross-entropy, weighted by duration."""
    losses = []
    for ranker, transcript, true_labels in cases:
        ranker.kernel = kernel
        ranking = ranker.rank(transcript)
        probabilities = np.column_stack([ranking.probabilities, 1 - ranking.probabilities.sum(axis=1)])
        columns = [ranking.labels.index(label) if label in ranking.labels else -1 for label in true_labels]
        weights = transcript.durations * ~transcript.is_confirmed
        log_probabilities = np.log(probabilities[np.arange(len(columns)), columns].clip(1e-3))
        losses.append(-weights @ log_probabilities / max(weights.sum(), 1e-9))
    return np.mean(losses)


def fit_kernel(cases):
    result = minimize(
        lambda values: compute_log_loss(cases, Kernel(*values.tolist())),
        (-5.0, 7.0, 0.5, 0.0),
        method="L-BFGS-B",
        options={"eps": 1e-2, "maxiter": 12, "ftol": 1e-4},
    )
    return Kernel(*result.x.round(2).tolist())


def report_listening(name, examples, curves):
    """Print each strategy's total listening time as a fraction of listening in order."""
    seconds = {
        strategy: np.array([curves[id(e)][strategy][-1, 0] for e in examples]) for strategy in STRATEGIES
    }
    in_order = seconds["in order"]
    ratios = "  ".join(
        f"{strategy} {seconds[strategy].sum() / in_order.sum():.2f}" for strategy in STRATEGIES[1:]
    )
    median = np.median(seconds["editor"] / in_order)
    print(f"{name:34} {len(examples):4}  {in_order.sum() / 60:4.0f} min  {ratios}  (median {median:.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--estimates", type=Path)
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    examples_by_corpus = defaultdict(list)
    for example in load_examples(args.data, args.work, args.estimates or args.work / "estimates"):
        examples_by_corpus[example.corpus].append(example)
    kernels = dict.fromkeys(examples_by_corpus, Kernel())
    if args.fit:
        cases = {
            corpus: [
                case for example in group[:: -(-len(group) // 15)] for case in build_fitting_cases(example)
            ]
            for corpus, group in examples_by_corpus.items()
        }
        print("all corpora:", fit_kernel([case for group in cases.values() for case in group]))
        for corpus in cases:
            kernels[corpus] = fit_kernel([case for name in cases.keys() - {corpus} for case in cases[name]])
            losses = [compute_log_loss(cases[corpus], kernel) for kernel in (Kernel(-50), kernels[corpus])]
            print(f"without {corpus}: {kernels[corpus]}; its log loss {losses[0]:.3f} -> {losses[1]:.3f}")
    examples = [example for group in examples_by_corpus.values() for example in group]
    curves = {
        id(example): {
            strategy: simulate_review(example, strategy, kernels[example.corpus]) for strategy in STRATEGIES
        }
        for example in examples
    }
    report_listening("all", examples, curves)
    reachable = [
        e for e in examples if curves[id(e)]["in order"][-1, 1] <= (1 - TARGET_FRACTION) * e.score.confusion
    ]
    report_listening("the target is reachable", reachable, curves)
    for corpus in examples_by_corpus:
        if group := [example for example in reachable if example.corpus == corpus]:
            report_listening(f"  {corpus}", group, curves)
    for low, high in pairwise([MIN_CONFUSION, 0.1, 0.25, 1]):
        group = [
            example for example in reachable if low <= example.score.confusion / example.score.total < high
        ]
        report_listening(f"  confusion {low:.0%} to {high:.0%}", group, curves)
    errors = []
    for example in examples:
        _, confusion, left = curves[id(example)]["editor"].T
        differences = left - confusion / example.score.total
        errors.append([differences[0], differences[len(left) // 2], differences[-1]])
    print(
        "confusion left, at the start, middle and end: MAE",
        np.abs(errors).mean(axis=0).round(3),
        "bias",
        np.mean(errors, axis=0).round(3),
    )


if __name__ == "__main__":
    main()
