"""The monitor's detection rate, false alerts, throughput and memory.

python benchmarks/monitor.py DATA [detection|clean|field|throughput|memory ...] [--clips 24]
"""

import argparse
import time
from collections import Counter, defaultdict
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from degradations import (
    FAULTS,
    TELEPHONE_CORPORA,
    FaultSimulator,
    list_field_recordings,
    load_channels,
    sample_field_excerpts,
)

from dercast import Monitor
from dercast.audio import SAMPLE_RATE
from dercast.simulation import effects

DEADLINE_SECONDS, STREAM_SECONDS = 15, 28


def list_alerts(samples, expect=()):
    monitor = Monitor(channels=len(samples), expect=expect, estimate_interval=None)
    return [event for event in monitor.feed(samples) if event.event == "alert"]


def convert_to_pcm(samples):
    return np.rint(samples.T.clip(-1, 1) * 32767).astype("<i2").tobytes()


def measure_detection(title, clips, simulator):
    """Start each fault at a random time. An alert before that time is not a detection."""
    delays = defaultdict(list)
    for index, (corpus, speech) in enumerate(clips):
        rng, expect = np.random.default_rng(index), ["narrowband"] * (corpus in TELEPHONE_CORPORA)
        for fault in (fault for fault in FAULTS if fault not in expect):
            start = rng.uniform(8, 12)
            degraded = 0 * speech if fault == "muted" else simulator.apply_fault(speech, fault, rng)
            samples = np.where(np.arange(len(speech)) < start * SAMPLE_RATE, speech, degraded)
            alerts = list_alerts((np.rint(samples * 32767) / 32767)[None], expect)
            times = [alert.time - start for alert in alerts if alert.cause == fault and alert.time > start]
            delays[fault].append(min(times, default=np.inf))
    print(f"  {title}")
    for fault, values in {**delays, "all": np.concatenate(list(delays.values()))}.items():
        count = np.count_nonzero(np.array(values) <= DEADLINE_SECONDS)
        print(f"    {fault:14}{count:4} of {len(values):<4} median delay {np.median(values):.1f} s")


def print_alert_rate(title, paths, expect=()):
    counts, hours = Counter(), 0.0
    for path in paths:
        samples = load_channels(path)
        hours += samples.shape[1] / SAMPLE_RATE / 3600
        counts.update(alert.cause for alert in list_alerts(samples, expect))
    print(f"  {title}: {counts.total()} alerts in {hours:.2f} h, {dict(counts.most_common())}")


def measure_throughput(speech, seconds=120):
    """Feed interleaved streams in 20 ms chunks. With the default interval, each gets one estimate."""
    pcm, chunk_bytes = convert_to_pcm(speech[: seconds * SAMPLE_RATE]), 2 * SAMPLE_RATE // 50
    Monitor().feed(pcm)  # Loads the models.
    monitors, start = [Monitor() for _ in range(5)], time.process_time()
    for offset in range(0, len(pcm), chunk_bytes):
        for monitor in monitors:
            monitor.feed(pcm[offset : offset + chunk_bytes])
    print(f"  {len(monitors) * seconds / (time.process_time() - start):.0f} mono streams for each core")


def measure_memory(speech):
    """Print the resident memory in four hours of a stream that is alternately speech and muted."""
    monitor, process = Monitor(estimate_interval=1200), psutil.Process()
    minutes = cycle([convert_to_pcm(speech[: 60 * SAMPLE_RATE]), *[bytes(120 * SAMPLE_RATE)] * 3])
    for hour in range(1, 5):
        for pcm in islice(minutes, 60):
            monitor.feed(pcm)
        print(f"  hour {hour}: {process.memory_info().rss / 1e6:.0f} MB")


def main(data, parts, count):
    read_paths = sorted((data / "speech/test").glob("*/*"))
    speech = effects.normalize_level(np.hstack([load_channels(path)[0] for path in read_paths[:4]]), -24)
    for part in parts or ["detection", "clean", "field", "throughput", "memory"]:
        print(part, flush=True)
        if part == "detection":
            simulator, paths = FaultSimulator(data), read_paths[:: len(read_paths) // count][:count]
            clips = (("read", load_channels(path)[0, : STREAM_SECONDS * SAMPLE_RATE]) for path in paths)
            measure_detection("read speech", clips, simulator)
            measure_detection("conversations", sample_field_excerpts(data, count, STREAM_SECONDS), simulator)
        elif part == "clean":
            print_alert_rate("read speech", read_paths)
        elif part == "field":
            for corpus, paths in list_field_recordings(data).items():
                print_alert_rate(corpus, paths, ["narrowband"] * (corpus in TELEPHONE_CORPORA))
        else:
            (measure_throughput if part == "throughput" else measure_memory)(speech)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=["detection", "clean", "field", "throughput", "memory"])
    parser.add_argument("--clips", type=int, default=24, dest="count")
    main(**vars(parser.parse_args()))
