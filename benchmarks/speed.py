"""Measure speed and memory in one run, and write docs/benchmarks.md. For Linux and macOS.

Usage: python benchmarks/speed.py DATA [--peers PYTHON] [--memory] [--scale FACTOR] [--output FILE]

Run it on an idle machine. docs/data.md describes DATA.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
DERCAST = (sys.executable, "-m", "dercast")
JOBS = ("--jobs", "2")
ROUND_COUNT = 3
COLLAR = "0.25"


class Measurement(NamedTuple):
    cpu_seconds: float
    peak_mib: float
    stdout: str


class Runner:
    """Runs commands in `directory`. This process stays small, because a child inherits its peak memory."""

    def __init__(self, directory):
        self.directory = directory
        # As installed: compiled bytecode, and no preset thread limits.
        self.environment = {name: value for name, value in os.environ.items() if "_THREADS" not in name}
        self.environment |= {"PYTHONPYCACHEPREFIX": str(directory / "pycache"), "PYTHONDONTWRITEBYTECODE": ""}

    def run_command(self, *command):
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            arguments = list(map(str, command))
            process = subprocess.Popen(
                arguments, cwd=self.directory, env=self.environment, stdout=stdout, stderr=stderr
            )
            _, status, usage = os.wait4(process.pid, 0)  # Includes the workers that the child waited for.
            process.returncode = os.waitstatus_to_exitcode(status)
            stdout.seek(0), stderr.seek(0)
            if process.returncode:
                raise SystemExit(f"{' '.join(arguments)} exited with {process.returncode}:\n{stderr.read()}")
            peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            return Measurement(usage.ru_utime + usage.ru_stime, peak_mib, stdout.read())

    def run_dercast(self, command, name, *options):
        """Run `command` on the input `name`, with its hypothesis unless the command is `diarize`."""
        audio, hypothesis = (
            ("calls", "calls-hypotheses") if name == "calls" else (f"{name}.wav", f"{name}.rttm")
        )
        arguments = [*DERCAST, command, audio, *options]
        if command != "diarize":
            arguments += ["--hypothesis", hypothesis]
        if command != "estimate":  # A new directory, so that nothing is resumed.
            arguments += ["--output", tempfile.mkdtemp(dir=self.directory)]
        return self.run_command(*arguments, *JOBS)


def format_table(headings, rows):
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def format_duration(seconds):
    return f"{seconds / 3600:.0f} h" if seconds >= 7200 else f"{seconds / 60:.2g} min"


def get_processor_name():
    cpuinfo = Path("/proc/cpuinfo")
    match = (
        re.search(r"model name\s*: (.*)", cpuinfo.read_text(encoding="utf-8")) if cpuinfo.exists() else None
    )
    return match[1] if match else platform.machine()


def measure_audio_commands(runner, durations, call_count):
    """Return the page's section on the commands that read audio."""
    runner.run_dercast("estimate", "short", "--json")  # Downloads the models and compiles bytecode.
    runner.run_dercast("correct", "short")
    models = map(json.loads, runner.run_command(*DERCAST, "models", "--json").stdout.splitlines())
    model_path = next(model["path"] for model in models if model["name"] == "segmentation")
    baseline = sys.executable, BENCHMARK_DIRECTORY / "peers/bare_segmentation.py", "long.wav", model_path
    # Interleaved, so that a change in the machine's load affects all alike.
    rounds = [
        (
            float(runner.run_command(*baseline).stdout),
            runner.run_dercast("estimate", "long", "--json").cpu_seconds,
            runner.run_dercast("estimate", "long").cpu_seconds,
            runner.run_dercast("correct", "long").cpu_seconds,
        )
        for _ in range(ROUND_COUNT)
    ]
    pass_seconds, json_seconds, estimate_seconds, correct_seconds = map(
        statistics.median, zip(*rounds, strict=True)
    )
    pass_rtf = pass_seconds / durations["long"]

    def format_row(label, name, cpu_seconds):
        audio = f"{call_count} one-minute calls" if name == "calls" else format_duration(durations[name])
        rtf = cpu_seconds / durations[name]
        return label, audio, f"{rtf:.4f}", f"{rtf / pass_rtf:.2f}"

    rows = [
        format_row("One segmentation pass", "long", pass_seconds),
        format_row("`estimate --json`", "long", json_seconds),
        format_row("`estimate`", "long", estimate_seconds),
        format_row("`correct`", "long", correct_seconds),
    ]
    cases = [
        ("estimate --json", "calls"),
        ("estimate --json", "short"),
        ("estimate --model paper", "long"),
        ("diarize", "long"),
        ("diarize --system wespeaker", "long"),
        ("diarize --system pyannote", "short"),
    ]
    if "hours" in durations:
        cases.append(("estimate --json", "hours"))
    summary = "`--json` adds the paper's features. "
    summary += f"`correct` costs {correct_seconds / estimate_seconds:.2f} times `estimate`."
    for command_line, name in cases:
        command, *options = command_line.split()
        measurement = runner.run_dercast(command, name, *options)
        rows.append(format_row(f"`{command_line}`", name, measurement.cpu_seconds))
        if name == "hours":
            summary += (
                f" Estimating {format_duration(durations[name])} peaks at {measurement.peak_mib:.0f} MiB."
            )
    return f"""The real-time factor (RTF) is CPU seconds for each second of audio. The last column divides it by that of one
single-threaded pass of the segmentation model, and varies less between processors. Commands are whole processes with `--jobs 2`, on **real**
Harper Valley and Earnings-21 audio as 16 kHz WAV. The first four rows are medians of {ROUND_COUNT} runs, the rest single runs.

{format_table(("Command", "Audio", "RTF", "Segmentation passes"), rows)}

{summary}"""  # noqa: E501


def measure_scoring(runner, data_directory, peers_python, scale):
    """Return the page's section on `score`, against the peers in `peers_python`'s environment, if any."""
    source_directory = data_directory / "scoring/voxconverse-test"
    ids = [
        line.split()[0] for line in (source_directory / "all.uem").read_text(encoding="utf-8").splitlines()
    ]
    selected_ids = set(ids[: max(2, round(len(ids) * scale))])
    reference, hypothesis, uem = names = "ref.rttm", "pyannote31.rttm", "all.uem"
    for name in names:
        lines = (source_directory / name).read_text(encoding="utf-8").splitlines(keepends=True)
        selected_lines = (line for line in lines if line.split()[0 if name == uem else 1] in selected_ids)
        (runner.directory / name).write_text("".join(selected_lines), encoding="utf-8")
    arguments = reference, hypothesis, "--uem", uem, "--collar", COLLAR
    # By label: the command and its run count. pyannote.metrics is too slow to repeat.
    tools = {
        "`dercast score`": ((*DERCAST, "score", *arguments), 7),
        "`dercast score --metrics all`": ((*DERCAST, "score", *arguments, "--metrics", "all"), 7),
    }
    if peers_python:
        peer_script = BENCHMARK_DIRECTORY / "peers/pyannote_metrics.py"
        runner.run_command(peers_python, peer_script, "--help")  # Compiles bytecode.
        tools["spy-der, DER only"] = (peers_python.with_name("spyder"), *arguments), 7
        tools["pyannote.metrics, nine of those metrics"] = (peers_python, peer_script, *arguments), 1
    cpu_seconds = {
        label: statistics.median(runner.run_command(*command).cpu_seconds for _ in range(run_count))
        for label, (command, run_count) in tools.items()
    }
    rows = [
        (label, f"{seconds:.2f}", f"{seconds / cpu_seconds['`dercast score`']:.1f}")
        for label, seconds in cpu_seconds.items()
    ]
    return f"""Scoring pyannote 3.1's hypotheses for {len(selected_ids)} **real** VoxConverse recordings, with a UEM and a {COLLAR} s collar,
as whole processes:

{format_table(("Scorer", "CPU seconds", "Relative"), rows)}"""  # noqa: E501


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA", help="the research data")
    parser.add_argument(
        "--peers",
        type=lambda path: Path(path).absolute(),  # Resolving the symlink would leave its environment.
        metavar="PYTHON",
        help="the Python of an environment with spy-der and pyannote.metrics",
    )
    parser.add_argument("--memory", action="store_true", help="also estimate four hours, for peak memory")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the inputs, to test this script")
    parser.add_argument("--output", type=Path, default=BENCHMARK_DIRECTORY.parent / "docs/benchmarks.md")
    return parser.parse_args()


def main():
    args = parse_arguments()
    data_directory, call_count = args.data.resolve(), max(2, round(48 * args.scale))
    lengths = {"short": 60, "long": 1200} | ({"hours": 14_400} if args.memory else {})
    input_specs = [f"{name}={max(20, round(seconds * args.scale))}" for name, seconds in lengths.items()]
    with tempfile.TemporaryDirectory() as directory:
        runner = Runner(Path(directory))
        script = BENCHMARK_DIRECTORY / "speed_inputs.py"
        inputs = runner.run_command(
            sys.executable, script, data_directory, directory, call_count, *input_specs
        )
        audio_section = measure_audio_commands(runner, json.loads(inputs.stdout), call_count)
        scoring_section = measure_scoring(runner, data_directory, args.peers, args.scale)
    options = " --peers PYTHON" * bool(args.peers) + " --memory" * args.memory
    options += f" --scale {args.scale:g}" * (args.scale != 1)
    page = f"""# Benchmarks

`python benchmarks/speed.py DATA{options}` wrote this page from the [research data](data.md), on {os.process_cpu_count()} cores of
{get_processor_name()}, with Python {platform.python_version()} and ONNX Runtime {version("onnxruntime")}.

{audio_section}

{scoring_section}

To save time, pass many recordings to one command, and repeat `--hypothesis` instead of rerunning. To save memory, lower `--jobs`.
"""  # noqa: E501
    args.output.write_text(page, encoding="utf-8")
    print(page)


if __name__ == "__main__":
    main()
