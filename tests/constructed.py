"""Estimates with arbitrary values, for testing their presentation."""

import random
from dataclasses import replace

from dercast.estimation.result_file import format_result_line
from dercast.estimation.results import Advice, Estimate, Region, TurnWithRisk

NOISE = Advice("noise", "Speech is only 3 dB above the noise. Move the microphone closer.", "snr_db", 3.0)
TURNS = (
    TurnWithRisk(0.5, 4.0, "Ann", 0.02, "Good morning."),
    TurnWithRisk(5.0, 5.6, "Bob", 0.9, "Is it Friday?"),
    TurnWithRisk(8.0, 20.0, "Ann", 0.3, "No,\nit is Monday."),
)
REGIONS = (Region(5.0, 5.6, "confusion", 0.83), Region(22.0, 24.5, "false_alarm", 0.6))


def build_estimate(id="call", der=0.3, **changes):
    """Return an estimate with every field that the default model fills."""
    estimate = Estimate(
        id,
        "vendor",
        "ok",
        duration=30.0,
        total=20.0,
        der=der,
        interval=(der / 2, der * 2),
        miss=der * 0.2,
        false_alarm=der * 0.3,
        confusion=der * 0.5,
        regions=REGIONS,
        turns=TURNS,
        advice=(NOISE,),
        model="default@abc",
        protocol={"collar": 0.0, "overlap": "scored"},
    )
    return replace(estimate, **changes)


def build_minimal_estimate(id="call", der=0.3, **changes):
    """Return an estimate with only the fields that every model fills."""
    turns = tuple(turn._replace(risk=None) for turn in TURNS)
    return replace(Estimate(id, "vendor", "ok", total=20.0, der=der, turns=turns, model="bare@1"), **changes)


def save_estimates(path, estimates):
    path.write_text("".join(format_result_line(estimate) + "\n" for estimate in estimates), encoding="utf-8")
    return path


def build_daily_estimates(offset_by_day, recording_count):
    """Return skewed estimates around 20% for each day, plus that day's offset."""
    rng = random.Random(0)
    return [
        build_estimate(
            f"{day}-{index}",
            rng.gammavariate(4, 0.05) + offset,
            total=rng.uniform(30, 300),
            columns={"day": day},
        )
        for day, offset in offset_by_day.items()
        for index in range(recording_count)
    ]


def build_audit_corpus(directory):
    """Write results.jsonl and reference.rttm for 40 recordings, and return the estimates.

    The hypothesis "new" has half the confusion of "old". Every estimate is about 10 points too high.
    """
    rng, estimates, lines = random.Random(0), [], []
    for index in range(40):
        recording_id, half, confusion = f"{index:03}", rng.randint(10, 200), rng.uniform(0.05, 0.4)
        lines += (
            f"SPEAKER {recording_id} 1 {start} {half} <NA> <NA> s{start} <NA> <NA>\n" for start in (0, half)
        )
        for name, der in (("old", confusion), ("new", confusion / 2)):
            change = half * (1 - 2 * der)
            turns = TurnWithRisk(0, change, "a", 0.1), TurnWithRisk(change, 2 * half, "b", 0.1)
            values = {"total": 2.0 * half, "duration": 2.0 * half, "turns": turns, "hypothesis": name}
            columns = {"queue": "2" if index % 4 == 3 else "10"}
            estimates.append(
                build_estimate(recording_id, der + rng.gauss(0.1, 0.01), columns=columns, **values)
            )
    (directory / "reference.rttm").write_text("".join(lines))
    save_estimates(directory / "results.jsonl", estimates)
    return estimates
