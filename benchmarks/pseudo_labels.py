"""The true DER inside `--trusted` against the fraction of speech kept, on conversations/field.

    python benchmarks/pseudo_labels.py DATA WORK [--models DIR] [--plot docs/images/pseudo-labels.png]

The hypothesis is the `light` diarizer's. With `--models`, each corpus is estimated by DIR/<corpus>.dercast,
a model trained without it; a corpus with no such file is skipped. Estimates are cached in WORK.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import dercast
from dercast.core.intervals import as_segments
from dercast.estimation.pseudo_labels import YieldCurve, rank_segments
from dercast.formats import read_turns
from dercast.scoring.metrics import score_recording

FRACTIONS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
MIN_DURATION = 10


def load_recordings(data, work, models):
    """Yield each recording's corpus, reference and ranked segments."""
    for corpus in sorted(path.parent for path in data.glob("conversations/field/*/reference.rttm")):
        model = models / f"{corpus.name}.dercast" if models else "default"
        if models and not model.exists():
            continue
        references = read_turns(corpus / "reference.rttm")
        for audio in sorted((corpus / "audio").iterdir()):
            path = work / corpus.name / f"{audio.stem}.npz"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                result = dercast.estimate(audio, model=model, features=False)
                if result.status != "ok":
                    continue
                turns = json.dumps([turn[:3] for turn in result.turns])
                np.savez(path, turns=turns, errors=result.frame_errors, duration=result.duration)
            with np.load(path) as saved:
                turns = dercast.Turns.from_tuples(json.loads(str(saved["turns"])))
                ranked = rank_segments(turns, saved["errors"], float(saved["duration"]), MIN_DURATION)
            yield corpus.name, references[audio.stem], ranked


def measure_selection(recordings, keep_fraction):
    """Return the fraction of speech kept, and its expected and true DER."""
    curve = YieldCurve()
    for _, _, ranked in recordings:
        curve.add(ranked)
    max_risk, chunks, scores = curve.find_max_risk(keep_fraction), [], []
    for _, reference, ranked in recordings:
        if selected := ranked.select_chunks(max_risk):
            chunks += selected
            uem = as_segments([chunk[:2] for chunk in selected])
            scores.append(score_recording(reference, ranked.turns, uem=uem))
    speech, error, total = np.sum([chunk[3:] for chunk in chunks], axis=0)
    return speech / sum(ranked.total_speech for *_, ranked in recordings), error / total, sum(scores).der


def measure_unfiltered(recordings):
    return sum(score_recording(reference, ranked.turns) for _, reference, ranked in recordings).der


def save_plot(path, rows, unfiltered_der):
    figure = Figure((5.5, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Speech kept, %", ylabel="DER inside the chunks, %", xlim=(0, 100))
    kept, expected, true = 100 * np.array(rows).T
    axes.plot(kept, true, "o-", label="True")
    axes.plot(kept, expected, "--", label="Expected")
    axes.axhline(100 * unfiltered_der, color="gray", linestyle=":", label="Unfiltered")
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work", "--models", "--plot"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    recordings = list(load_recordings(args.data, args.work, args.models))
    unfiltered_der = measure_unfiltered(recordings)
    print(f"{len(recordings)} recordings, DER {unfiltered_der:.1%}")
    rows = [measure_selection(recordings, fraction) for fraction in FRACTIONS]
    for kept, expected, true in rows:
        print(f"kept {kept:.1%}: expected {expected:.1%}, true {true:.1%}, ratio {true / unfiltered_der:.2f}")
    for name in dict.fromkeys(corpus for corpus, *_ in recordings):
        subset = [recording for recording in recordings if recording[0] == name]
        kept, expected, true = measure_selection(subset, 0.3)
        print(
            f"{name} alone: {measure_unfiltered(subset):.1%}; "
            f"kept {kept:.1%}: expected {expected:.1%}, true {true:.1%}"
        )
    if args.plot:
        save_plot(args.plot, rows, unfiltered_der)


if __name__ == "__main__":
    main()
