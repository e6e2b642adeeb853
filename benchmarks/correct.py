"""The accuracy of suggested speakers and faults, and the effect of `correct`, on real recordings.

Usage: python benchmarks/correct.py DATA WORK

WORK/estimates/<corpus>.jsonl has `estimate --output` results for each corpus of DATA/conversations/field,
from the model WORK/folds/<corpus>.dercast, which was not trained on that corpus.
"""

import sys
from collections import Counter, defaultdict
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from dercast import Estimator, Turns
from dercast.correction.reassignment import build_turns, reassign_speakers
from dercast.estimation.result_file import read_results
from dercast.formats import read_turns
from dercast.scoring import score_recording


def load_results(data, work):
    """Yield each estimate with its corpus, reference, turns and true score."""
    for path in sorted((work / "estimates").glob("*.jsonl")):
        references = read_turns(data / "conversations" / "field" / path.stem / "reference.rttm")
        for estimate in read_results(path):
            if estimate.status == "ok":
                reference, turns = references[estimate.id], Turns.from_tuples(t[:3] for t in estimate.turns)
                yield path.stem, estimate, reference, turns, score_recording(reference, turns)


def find_true_speaker(reference, spans):
    """Return the reference speaker with the most speech in `spans`, or None."""
    overlaps = Counter()
    for start, end in spans:
        seconds = (reference.segments[:, 1].clip(max=end) - reference.segments[:, 0].clip(min=start)).clip(0)
        for index in np.flatnonzero(seconds):
            overlaps[reference.speakers[index]] += seconds[index]
    return max(overlaps, key=overlaps.get, default=None)


def check_suggestions(estimate, reference, mapping, outcomes):
    """Append to `outcomes` whether each suggestion and each fault is correct."""
    labels = {turn.speaker for turn in estimate.turns}

    def is_correct(suggestion, true_speaker):
        if suggestion is None or true_speaker is None:
            return False
        return (
            mapping.get(suggestion) == true_speaker
            if suggestion in labels
            else true_speaker not in mapping.values()
        )

    for turn in estimate.turns:
        if not turn.suggested_speaker and (turn.risk or 0) <= 0.5:
            continue
        true_speaker = find_true_speaker(reference, [turn[:2]])
        result = is_correct(turn.suggested_speaker, true_speaker)
        if turn.suggested_speaker and true_speaker:
            low = min(int(turn.suggestion_probability * 4), 3) / 4
            outcomes[f"suggestions with a probability in [{low:.2f}, {low + 0.25:.2f})"].append(result)
        is_fixable = true_speaker in mapping.values() and mapping.get(turn.speaker) != true_speaker
        if is_fixable and turn.end - turn.start >= 1 and turn.risk > 0.5:
            outcomes["incorrect turns of 1 s or more, risk over 0.5, whose speaker has a label"].append(
                result
            )
    for fault in estimate.faults or ():
        if fault.kind == "speaker_change":
            spans = [(fault.start, fault.end)]
        elif fault.kind != "offset":
            turns = [turn for turn in estimate.turns if turn.speaker == fault.speaker]
            is_merge = fault.kind == "same_speaker"
            spans = [
                turn[:2] for turn in turns if is_merge or turn.suggested_speaker == fault.suggested_speaker
            ]
        else:
            continue
        outcomes[f"{fault.kind} faults"].append(
            is_correct(fault.suggested_speaker, find_true_speaker(reference, spans))
        )


def print_effect(name, pairs):
    """`pairs` has each hypothesis's score before and after correction."""
    confused = np.array(
        [(a.confusion, b.confusion, a.total) for a, b in pairs if a.confusion >= 0.1 * a.total]
    )
    changes = np.array([after.der - before.der for before, after in pairs])
    line = f"{name:18} {len(pairs):4} hypotheses: DER {100 * changes.mean():+.1f} points, "
    line += f"{np.mean(changes > 0.02):.1%} worse by over 2"
    if len(confused):
        before, after, totals = confused.T
        line += f"; {len(confused)} with 10% confusion or more: {1 - after.sum() / before.sum():.1%} of its"
        line += f" seconds removed, {1 - (after / totals).sum() / (before / totals).sum():.1%} of its mean"
    print(line)


def main(data, work):
    outcomes, pairs = defaultdict(list), defaultdict(list)
    load_estimator = lru_cache(1)(
        lambda corpus: Estimator(work / "folds" / f"{corpus}.dercast", features=False)
    )
    analyze_audio = lru_cache(1)(lambda corpus, audio: load_estimator(corpus).analyse(audio))

    def estimate_turns(corpus, estimate, turns):
        analysis = analyze_audio(corpus, estimate.audio)
        return load_estimator(corpus).judge(analysis, turns, id=estimate.id, hypothesis="corrected")

    for corpus, estimate, reference, _, score in load_results(data, work):
        check_suggestions(estimate, reference, dict(score.mapping), outcomes)
        parts = reassign_speakers(estimate, partial(estimate_turns, corpus, estimate))
        pair = score, score_recording(reference, build_turns(parts))
        pairs["all"].append(pair)
        pairs[corpus].append(pair)
    for name, results in sorted(outcomes.items()):
        print(f"{np.mean(results):.1%} correct of {len(results):,} {name}")
    for name, scores in sorted(pairs.items()):
        print_effect(name, scores)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
