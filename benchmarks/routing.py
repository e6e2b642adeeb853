"""Print the true DER against the fraction of real audio that each routing rule escalates.

Usage: python benchmarks/routing.py DATA WORK [--fallback]

WORK is that of scripts/build_default_model.py. WORK/estimates/<corpus>.jsonl has the results of
`estimate --output` for several systems, by the model that left that corpus out. `--fallback` also runs the
default fallback diarizer, on the recordings with a `pyannote-pipeline` hypothesis, whose overlapping windows
are cached. Corpora are weighted equally.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dercast.core.turns import Turns
from dercast.datasets.labeled import find_items
from dercast.estimation.estimator import Estimator
from dercast.estimation.result_file import read_results
from dercast.estimation.routing_policy import DEFAULT_FALLBACK_DIARIZER, RoutingEstimate, RoutingPolicy
from dercast.evaluation.loading import load_recording
from dercast.routing.stages import compute_routing_estimate
from dercast.scoring import Score, score_recording
from dercast.training.cache import TrainingCache

FALLBACK = "default fallback"
CASCADES = [
    ("light", FALLBACK),
    ("light", "pyannote-pipeline"),
    ("light", "light-campplus"),
    ("light", "pyannote"),
    ("light", "senko"),
    ("pyannote", "senko"),
    ("pyannote", FALLBACK),
    ("senko", FALLBACK),
]


class Hypothesis(NamedTuple):
    score: Score
    estimate: RoutingEstimate


def load_corpus(directory, work_directory, run_fallback):
    """Return each recording's hypotheses by system."""
    items = find_items(directory / "audio", directory / "reference.rttm", require_hypothesis=False)
    items, cache = {item.id: item for item in items}, TrainingCache(work_directory / "cache")
    estimator = Estimator(work_directory / f"folds/{directory.name}.dercast", threads=1)
    recordings = defaultdict(dict)
    for estimate in read_results(work_directory / f"estimates/{directory.name}.jsonl"):
        if estimate.status != "ok":
            continue
        item, hypotheses = items[estimate.id], recordings[estimate.id]
        score = score_recording(item.reference, Turns.from_tuples(turn[:3] for turn in estimate.turns))
        hypotheses[estimate.hypothesis] = Hypothesis(score, RoutingEstimate.from_estimate(estimate))
        if run_fallback and estimate.hypothesis == "pyannote-pipeline":
            recording = load_recording(item, estimator.networks)
            with cache.reuse_analysis(recording):
                diarization = DEFAULT_FALLBACK_DIARIZER(recording.analysis)
                fallback_estimate = compute_routing_estimate(estimator, recording.analysis, diarization)
            hypotheses[FALLBACK] = Hypothesis(
                score_recording(item.reference, diarization.turns), fallback_estimate
            )
    return list(recordings.values())


def list_policies(first):
    by_confusion = first == "light"
    return {
        "no option": RoutingPolicy(by_confusion=by_confusion),
        "--escalate-confusion 0.1": RoutingPolicy(escalate_confusion=0.1),
        "--escalate-above 0.3": RoutingPolicy(escalate_above=0.3),
        **{f"--budget {budget}": RoutingPolicy(budget, by_confusion=by_confusion) for budget in (0.25, 0.5)},
        f"half, by {'DER' if by_confusion else 'confusion'}": RoutingPolicy(
            0.5, by_confusion=not by_confusion
        ),
    }


def print_cascade(corpora, first, second):
    """All recordings form one batch, in which each corpus is rescaled to the same duration."""
    estimates, rows = [], []
    for recordings in corpora:
        pairs = [(one[first], one[second]) for one in recordings if first in one and second in one]
        corpus_seconds = sum(before.estimate.duration for before, _ in pairs)
        for before, after in pairs:
            weight, estimate = 3600 / corpus_seconds, before.estimate
            estimates.append(
                estimate._replace(duration=weight * estimate.duration, total=weight * estimate.total)
            )
            best = after if after.estimate.der < estimate.der else before
            values = (
                estimate.duration,
                before.score.total,
                *(one.score.error for one in (before, after, best)),
            )
            rows.append(weight * np.array(values))
    if not rows:
        return
    durations, totals, first_errors, second_errors, best_errors = np.transpose(rows)

    def select_recordings(policy, estimates):
        return np.array([decision.escalated for decision in policy.decide_all(estimates)])

    true_gains = [
        RoutingEstimate(duration, duration, gain / duration)
        for duration, gain in zip(durations, first_errors - second_errors, strict=True)
    ]
    selections = {
        "none": np.zeros(len(rows), bool),
        **{name: select_recordings(policy, estimates) for name, policy in list_policies(first).items()},
        "half, by an oracle": select_recordings(RoutingPolicy(0.5), true_gains),
        "all": np.ones(len(rows), bool),
    }
    print(f"\n{first} to {second}, {len(rows)} recordings")
    print("| Rule | Audio | DER | The same audio at random | Keeping the lower estimate |")
    for name, is_escalated in selections.items():
        fraction = durations @ is_escalated / durations.sum()
        der, best_der = (
            np.where(is_escalated, [second_errors, best_errors], first_errors).sum(1) / totals.sum()
        )
        random_der = np.interp(fraction, [0, 1], [first_errors.sum(), second_errors.sum()]) / totals.sum()
        print(f"| {name} | {fraction:.0%} | {der:.1%} | {random_der:.1%} | {best_der:.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--fallback", action="store_true")
    args = parser.parse_args()
    corpora = [
        load_corpus(args.data / "conversations/field" / path.stem, args.work, args.fallback)
        for path in sorted(args.work.glob("estimates/*.jsonl"))
    ]
    for first, second in CASCADES:
        print_cascade(corpora, first, second)


if __name__ == "__main__":
    main()
