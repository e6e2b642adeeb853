"""The audit's coverage and label savings on real recordings, the domain bias, and memory on a large input.

Usage: python benchmarks/audit.py DATA WORK [coverage] [bias] [memory]

WORK/estimates/<corpus>.jsonl has `estimate --output` results for each corpus of DATA/conversations/field,
from a model that was not trained on that corpus. `memory` uses constructed results instead.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np

import dercast
from dercast.auditing.design import Design
from dercast.auditing.regression import Labels, estimate_rate
from dercast.estimation.result_file import read_results
from dercast.formats import read_turns
from dercast.scoring import score_recording

REPETITION_COUNT = 1000
LABEL_COUNTS = (10, 20, 50)
MIN_BIAS_RECORDINGS = 10


def load_corpora(data, work):
    """Return {corpus: {hypothesis: {id: (estimate, score)}}}."""
    corpora = {}
    for path in sorted((work / "estimates").glob("*.jsonl")):
        references = read_turns(data / "conversations" / "field" / path.stem / "reference.rttm")
        corpora[path.stem] = defaultdict(dict)
        for estimate in read_results(path):
            if estimate.status == "ok":
                turns = dercast.Turns.from_tuples(turn[:3] for turn in estimate.turns)
                score = score_recording(references[estimate.id], turns)
                corpora[path.stem][estimate.hypothesis][estimate.id] = estimate, score
    return corpora


def list_ids(hypotheses):
    return sorted(set().union(*hypotheses.values()))


def build_populations(corpora):
    """Return (4, recording_count) estimated totals and DERs, and true totals and errors, by name.

    A population is a hypothesis that covers a whole corpus or the whole mixture.
    """
    mixture = defaultdict(dict)
    for hypotheses in corpora.values():
        for name, results in hypotheses.items():
            mixture[name] |= results
    populations = {}
    for corpus, hypotheses in {"mixture": mixture, **corpora}.items():
        ids = list_ids(hypotheses)
        complete = {
            name: np.array([(e.total, e.der, s.total, s.error) for e, s in map(results.get, ids)]).T
            for name, results in hypotheses.items()
            if len(results) == len(ids)
        }
        populations |= {(corpus, name): values for name, values in complete.items()}
    return populations


def repeat_audit(population, count, *, is_uniform=False, design_ders=None, strata=None):
    """Return the coverage, the mean half-width and the root mean square error.

    With `design_ders`, the population's rates are a paired difference.
    """
    estimated_totals, ders, totals, errors = population
    ones, true_der, rows = np.ones(len(totals)), errors.sum() / totals.sum(), []
    inputs = (ones, ones) if is_uniform else (estimated_totals, ders if design_ders is None else design_ders)
    design = Design(*inputs, strata or [np.arange(len(totals))])
    probabilities = design.compute_probabilities(count)
    for seed in range(REPETITION_COUNT):
        indices = design.draw_sample(count, seed)
        labels = Labels(indices, probabilities[indices], totals[indices], errors[indices])
        der, interval, _ = estimate_rate(
            estimated_totals, ders, labels, is_difference=design_ders is not None
        )
        rows.append((der, *interval))
    estimates, lows, highs = np.transpose(rows) - true_der
    return np.mean((lows <= 0) & (highs >= 0)), np.mean(highs - lows) / 2, np.sqrt(np.mean(estimates**2))


def count_equivalent_labels(population, error):
    """Return how many uniformly drawn labels, simply pooled, have a root mean square error of `error`."""
    _, _, totals, errors = population
    orders = np.random.default_rng(0).random((REPETITION_COUNT, len(totals))).argsort()
    deviations = errors[orders].cumsum(1) / totals[orders].cumsum(1) - errors.sum() / totals.sum()
    return 1 + int(np.argmax(np.sqrt(np.mean(deviations**2, axis=0)) <= error))


def format_results(results):
    return "  ".join(f"{100 * coverage:5.1f}/{100 * width:4.1f}" for coverage, width, _ in results)


def measure_coverage(corpora):
    print("Coverage/half-width in %: real estimates, noise, +15, -15, and real with uniform sampling.")
    print("Then the error, the expected half-width, and the plain labels for the same error.")
    populations = build_populations(corpora)
    for (corpus, name), population in populations.items():
        estimated_totals, ders, *reference_columns = population
        noise = np.random.default_rng(0).uniform(0, 0.6, len(ders))
        for count in (count for count in LABEL_COUNTS if 2 * count <= len(ders)):
            variants = (ders, noise, ders + 0.15, np.maximum(ders - 0.15, 0))
            results = [
                repeat_audit((estimated_totals, values, *reference_columns), count) for values in variants
            ]
            results.append(repeat_audit(population, count, is_uniform=True))
            cells = format_results(results)
            expected = Design(estimated_totals, ders, [np.arange(len(ders))]).predict_precision(count)
            plain_count = count_equivalent_labels(population, error := results[0][2])
            print(
                f"{corpus:16}{name:14}{count:3} of {len(ders):3}  {cells}  {100 * error:4.1f} "
                f"{100 * expected:4.1f} {plain_count:4} ({plain_count / count:.1f}x)"
            )
    print("The mixture, stratified by corpus: real estimates, then noise.")
    corpus_ids = [list_ids(hypotheses) for hypotheses in corpora.values()]
    all_ids = sorted(set().union(*corpus_ids))
    strata = [np.flatnonzero(np.isin(all_ids, ids)) for ids in corpus_ids]
    for (corpus, name), (estimated_totals, ders, *reference_columns) in populations.items():
        for count in LABEL_COUNTS if corpus == "mixture" else ():
            variants = (ders, np.random.default_rng(0).uniform(0, 0.6, len(ders)))
            results = [
                repeat_audit((estimated_totals, values, *reference_columns), count, strata=strata)
                for values in variants
            ]
            print(f"{name:14}{count:3}  {format_results(results)}")
    print("Paired differences: coverage/half-width in %.")
    for ((corpus, baseline), first), ((other_corpus, name), second) in combinations(populations.items(), 2):
        for count in LABEL_COUNTS:
            if corpus == other_corpus and 2 * count <= first.shape[1]:
                totals, ders = (first[:2] + second[:2]) / 2
                population = totals, second[1] - first[1], first[2], second[3] - first[3]
                coverage, width, _ = repeat_audit(population, count, design_ders=ders)
                print(f"{corpus:16}{name} - {baseline} {count:3}  {100 * coverage:5.1f}/{100 * width:4.1f}")


def measure_bias(corpora):
    """Print the pooled estimate's error, whose root mean square is `DOMAIN_BIAS`, and the coverage."""
    from dercast.estimation.summary import summarize_estimates

    mean_squares, summary_coverage, comparison_coverage = [], [], []
    for corpus, hypotheses in corpora.items():
        biases = {}
        hypotheses = {name: items for name, items in hypotheses.items() if len(items) >= MIN_BIAS_RECORDINGS}
        for name, results in hypotheses.items():
            estimates, scores = zip(*results.values(), strict=True)
            pooled = summarize_estimates(((corpus, item) for item in estimates), None).overall[0].pooled
            biases[name] = pooled.der - sum(scores).der
            summary_coverage.append(pooled.interval[0] <= sum(scores).der <= pooled.interval[1])
        for first, second in combinations(hypotheses.values(), 2):
            if len(ids := first.keys() & second.keys()) >= MIN_BIAS_RECORDINGS:
                estimates = ([results[key][0] for key in ids] for results in (first, second))
                low, high = dercast.compare(*estimates).differences[0].interval
                before, after = (sum(results[key][1] for key in ids).der for results in (first, second))
                comparison_coverage.append(low <= after - before <= high)
        mean_squares.append(np.mean(np.square(list(biases.values()))))
        print(corpus, ", ".join(f"{name} {100 * bias:+.1f}" for name, bias in biases.items()))
    print(f"Root mean square, corpora weighted equally: {np.sqrt(np.mean(mean_squares)):.4f}")
    for name, coverage in (("summarize", summary_coverage), ("compare", comparison_coverage)):
        print(f"{name}'s interval covers {sum(coverage)} of {len(coverage)}")


def measure_memory(work, result_count=1_000_000):
    results, sample, reference = (work / name for name in ("many.jsonl", "many.csv", "many.rttm"))
    rng, turns = np.random.default_rng(0), [{"start": 0, "end": 9, "speaker": "a", "risk": 0.1}]
    with results.open("w") as file:
        for index, (total, der) in enumerate(zip(*rng.lognormal(0, 0.7, (2, result_count)), strict=True)):
            name = f"call-{index:032x}"
            entry = {"format": 1, "id": name, "hypothesis": "vendor", "status": "ok", "total": 60 * total}
            entry |= {"der": der / 6, "audio": f"/archive/{name}.wav", "turns": turns}
            print(json.dumps(entry | {"columns": {"day": str(index % 30)}}), file=file)

    def run_command(*arguments):
        command = [sys.executable, "-m", "dercast", *arguments, "--by", "day"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        cpu_seconds = usage.ru_utime + usage.ru_stime
        print(f"{arguments[0]}: {usage.ru_maxrss / 1024:.0f} MiB, {cpu_seconds:.0f} s of CPU")

    run_command("sample", results, "--count", "300", "--output", sample)
    ids = [line.partition(",")[0] for line in sample.read_text().splitlines()[1:]]
    reference.write_text("".join(f"SPEAKER {name} 1 0 10 <NA> <NA> a <NA> <NA>\n" for name in ids))
    run_command("audit", results, "--sample", sample, "--reference", reference)
    results.unlink()


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:3])
    sections = sys.argv[3:] or ["coverage", "bias", "memory"]
    if "memory" in sections:  # First, since a child's peak memory starts at its parent's.
        measure_memory(work)
    corpora = load_corpora(data, work) if {"coverage", "bias"} & set(sections) else {}
    if "coverage" in sections:
        measure_coverage(corpora)
    if "bias" in sections:
        measure_bias(corpora)
