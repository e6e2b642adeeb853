"""Print how often a model sees two voices under one label, and one voice under two, in clean read speech.

Usage: python scripts/evaluate_speaker_faults.py DATA WORK [--model FILE]

The conversations are simulated from speech/test, which no model was trained on.
"""

import datasets
import numpy as np
from derived_datasets import Clip

import dercast
from dercast.audio import SAMPLE_RATE
from dercast.core.turns import Turns
from dercast.simulation import effects
from dercast.simulation.sources import load_samples, load_source_speech
from dercast.simulation.utterances import UtteranceSampler

CONVERSATION_COUNT, TURN_COUNT = 32, 14
MIN_MERGED_DER = 0.25


def simulate_dialogue(paths, impulse_response, rng) -> Clip:
    """Alternate two speakers. With `impulse_response`, the first is far from the microphone from half way."""
    samplers = [UtteranceSampler(load_source_speech(path), 0.3, rng) for path in paths]
    parts, turns, time = [], [], 0.0
    for index in range(TURN_COUNT):
        samples = samplers[index % 2].sample_utterance(rng.uniform(2.5, 5.5), 7)
        if impulse_response is not None and index % 2 == 0 and index >= TURN_COUNT // 2:
            samples = 0.5 * effects.apply_reverberation(samples, impulse_response)
        turns.append((time, time + len(samples) / SAMPLE_RATE, "ab"[index % 2]))
        parts += [samples, np.zeros(SAMPLE_RATE // 2, np.float32)]
        time = turns[-1][1] + 0.5
    return Clip(effects.normalize_level(np.concatenate(parts), -26), Turns.from_tuples(turns), "")


def main() -> None:
    parser = datasets.build_parser(__doc__)
    parser.add_argument("--model", default="default")
    args = parser.parse_args()
    estimator, sources = (
        dercast.Estimator(args.model, features=False),
        datasets.load_sources(args.data, "test"),
    )
    rng, corpora = np.random.default_rng(0), list(sources.speakers.values())
    responses = [path for paths in sources.impulse_responses.values() for path in paths]
    merged_count = split_count = 0
    for index in range(CONVERSATION_COUNT):
        paths = rng.choice(np.array(corpora[index % len(corpora)]), 2, replace=False)
        clip = simulate_dialogue(paths, None, rng)
        merged = [(start, end, "a") for start, end, *_ in clip.reference]
        merged_count += (
            dercast.estimate(clip.samples, merged, sample_rate=SAMPLE_RATE, model=estimator).der
            >= MIN_MERGED_DER
        )
        clip = simulate_dialogue(paths, load_samples(responses[index % len(responses)]), rng)
        split = Turns.from_tuples(
            (start, end, "c" if speaker == "a" and position >= TURN_COUNT // 2 else speaker)
            for position, (start, end, speaker, _) in enumerate(clip.reference)
        )
        analysis = estimator.analyse(clip.samples, sample_rate=SAMPLE_RATE)
        reference_der, split_der = (
            estimator.judge(analysis, turns, id="", hypothesis="").der for turns in (clip.reference, split)
        )
        split_count += split_der > reference_der
    print(f"Two voices as one, rated {MIN_MERGED_DER:.0%} or more: {merged_count} of {CONVERSATION_COUNT}")
    print(f"A moved speaker split, rated worse than the reference: {split_count} of {CONVERSATION_COUNT}")


if __name__ == "__main__":
    main()
