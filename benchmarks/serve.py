"""The service's throughput against `estimate --jobs 2`, its behavior under overload, and its memory.

    python benchmarks/serve.py DATA WORK [--parts throughput overload memory] [--calls 40] [--requests 1000]

The calls are those of DATA/conversations/field/harper-valley that last 55 to 65 s, with their references as
hypotheses. All requests go to loopback. CPU time includes the worker processes, and excludes the client.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.audio.decoding import read_min_duration
from dercast.formats import format_turns, read_turns

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from media import encode_audio
from service import run_service

JOBS = 2


def prepare_calls(corpus, work_directory, call_count):
    """Return the uploads of each call."""
    references = read_turns(corpus / "reference.rttm")
    paths = (path for path in sorted(corpus.glob("audio/*")) if 55 <= read_min_duration(path, "") <= 65)
    calls = [
        {"audio": path, "hypothesis": work_directory / "hypothesis" / f"{path.stem}.rttm"}
        for path in islice(paths, call_count)
    ]
    (work_directory / "hypothesis").mkdir(parents=True, exist_ok=True)
    for call in calls:
        recording_id = call["audio"].stem
        call["hypothesis"].write_text(format_turns({recording_id: references[recording_id]}, "rttm"))
    return calls


def get_processes(service):
    return [psutil.Process(service.process.pid), *service.get_workers()]


def run_cli(calls):
    """Return the results, and the wall and CPU seconds."""
    command = [sys.executable, "-m", "dercast", "estimate", *(call["audio"] for call in calls)]
    command += ["--hypothesis", calls[0]["hypothesis"].parent, "--jobs", str(JOBS), "--json"]

    def get_times():
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    start_times = get_times()
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return list(map(json.loads, output.splitlines())), get_times() - start_times


def post_calls(service, calls):
    """Return the results, and the wall and CPU seconds."""

    def get_times():
        return np.array([time.perf_counter(), sum(sum(p.cpu_times()[:2]) for p in get_processes(service))])

    start_times = get_times()
    with ThreadPoolExecutor(2 * JOBS) as executor:
        results = list(executor.map(lambda call: service.post("estimate", call).json(), calls))
    return results, get_times() - start_times


def measure_throughput(service, calls):
    """The first `JOBS` calls warm up both sides, and the command's time for them is its startup cost."""
    _, startup_seconds = run_cli(calls[:JOBS])
    expected_results, total_seconds = run_cli(calls)
    post_calls(service, calls[:JOBS])
    results, service_seconds = post_calls(service, calls[JOBS:])
    count = len(results)
    rows = {
        "estimate, whole run": total_seconds / len(calls),
        "estimate, without startup": (total_seconds - startup_seconds) / count,
    }
    print(f"serve: {service_seconds[0] / count:.3f} s wall, {service_seconds[1] / count:.3f} s CPU per call")
    for name, seconds in rows.items():
        wall_ratio, cpu_ratio = seconds / (service_seconds / count)
        print(
            f"{name}: {seconds[0]:.3f} s wall, {seconds[1]:.3f} s CPU per call; "
            f"serve's throughput is {wall_ratio:.0%} of it by wall time, {cpu_ratio:.0%} by CPU time"
        )
    file_keys = dict.fromkeys(["audio", "hypothesis", "inputs"])
    pairs = zip(results, expected_results[JOBS:], strict=True)
    print(f"equal results: {sum(a | file_keys == b | file_keys for a, b in pairs)} of {count}")


def prepare_clip(call):
    """Return the uploads of the call's loudest second."""
    audio = load_audio(call["audio"])
    seconds = audio.read(0, 50 * SAMPLE_RATE).reshape(50, -1)
    clip = encode_audio(seconds[seconds.std(axis=1).argmax()])
    return {"audio": ("clip.wav", clip), "hypothesis": ("clip.csv", b"start,end,speaker\n0.0,0.9,a\n")}


def measure_overload(service, clip):
    request_count = 10 * int(service.get_metric("dercast_request_capacity"))

    def time_request(send):
        start_time = time.perf_counter()
        return send().status_code, time.perf_counter() - start_time

    def post_clip():
        return service.post("estimate", clip, features=False)

    with ThreadPoolExecutor(request_count) as executor:
        futures = [executor.submit(time_request, post_clip) for _ in range(request_count)]
        health_checks = []
        while not all(future.done() for future in futures):
            health_checks.append(time_request(lambda: service.client.get("/healthz")))
            time.sleep(0.1)
    responses = [future.result() for future in futures]
    print(f"{request_count} concurrent requests: {dict(Counter(status for status, _ in responses))}")
    for name, timings in [("503", [row for row in responses if row[0] == 503]), ("/healthz", health_checks)]:
        statuses, seconds = zip(*timings, strict=True)
        print(
            f"{name}: statuses {set(statuses)}, median {np.median(seconds):.3f} s, max {max(seconds):.3f} s"
        )


def measure_memory(service, clip, request_count):
    def post_clip(_):
        return service.post("estimate", clip, features=False).json()["status"]

    step = request_count // 10
    with ThreadPoolExecutor(2 * JOBS) as executor:
        for count in range(step, request_count + 1, step):
            assert set(executor.map(post_clip, range(step))) == {"ok"}
            sizes = [f"{p.memory_info().rss / 1e6:.1f} MB/{p.num_fds()}" for p in get_processes(service)]
            print(f"after {count} requests, RSS/open files of the server and workers: {', '.join(sizes)}")


def main():
    parts = ["throughput", "overload", "memory"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--calls", type=int, default=40)
    parser.add_argument("--requests", type=int, default=1000)
    args = parser.parse_args()
    calls = prepare_calls(args.data / "conversations/field/harper-valley", args.work, args.calls)
    with run_service(args.work, "--jobs", JOBS) as service:
        if "throughput" in args.parts:
            measure_throughput(service, calls)
        if "overload" in args.parts:
            measure_overload(service, prepare_clip(calls[0]))
        if "memory" in args.parts:
            measure_memory(service, prepare_clip(calls[0]), args.requests)


if __name__ == "__main__":
    main()
