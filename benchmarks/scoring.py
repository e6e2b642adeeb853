"""Compare `dercast score` with spy-der and pyannote.metrics, as whole processes in one run.

python benchmarks/scoring.py DATA WORK --peers ENVIRONMENT/bin

ENVIRONMENT is a virtual environment with spy-der and pyannote.metrics.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.formats.rttm import format_rttm, read_rttm
from dercast.formats.uem import format_uem, read_uem

COLLAR = "0.25"
HYPOTHESIS_SPEAKER_COUNT = 100
DERCAST_COMMAND = [sys.executable, "-m", "dercast", "score"]
PYANNOTE_SCRIPT = Path(__file__).parent / "peers" / "pyannote_metrics.py"


def write_ten_copies(paths: list[Path], output_directory: Path) -> list[Path]:
    copy_paths = [output_directory / f"ten-{path.name}" for path in paths]
    for path, copy_path in zip(paths, copy_paths, strict=True):
        rows = [line.split() for line in path.read_text(encoding="utf-8").splitlines()]
        id_index = 0 if path.suffix == ".uem" else 1
        lines = [
            " ".join([*row[:id_index], f"{row[id_index]}_{number}", *row[id_index + 1 :]])
            for number in range(10)
            for row in rows
        ]
        copy_path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return copy_paths


def write_long_recording(ami_directory: Path, output_directory: Path) -> list[Path]:
    """Concatenate AMI test into nine hours, and assign each hypothesis turn one of 100 labels."""
    regions = read_uem(ami_directory / "all.uem")
    offsets = np.cumsum([0, *(segments.max() for segments in regions.values())]).round(3).tolist()
    paths = [output_directory / name for name in ("long-ref.rttm", "long-hyp.rttm", "long.uem")]
    for source_name, path in zip(("ref.rttm", "pyannote31.rttm"), paths, strict=False):
        recordings = read_rttm(ami_directory / source_name)
        turns = [
            (turn.start + offset, turn.end + offset, turn.speaker)
            for recording_id, offset in zip(regions, offsets, strict=False)
            for turn in recordings[recording_id]
        ]
        if source_name != "ref.rttm":
            turns = [
                (start, end, f"s{index * HYPOTHESIS_SPEAKER_COUNT // len(turns)}")
                for index, (start, end, _) in enumerate(turns)
            ]
        path.write_text(format_rttm({"long": Turns.from_tuples(turns)}), encoding="utf-8")
    paths[2].write_text(format_uem({"long": as_segments([0, offsets[-1]])}), encoding="utf-8")
    return paths


def build_arguments(paths: list[Path]) -> list[str | Path]:
    reference, hypothesis, uem = paths
    return [reference, hypothesis, "--uem", uem, "--collar", COLLAR]


def run_command(command: list[str | Path]) -> tuple[float, str]:
    """Return the CPU seconds and the standard output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def measure_commands(commands: list[list[str | Path]], run_count: int) -> list[tuple[float, str]]:
    """Return each command's median CPU seconds and output, from interleaved runs after a warm-up."""
    rounds = [[run_command(command) for command in commands] for _ in range(run_count + 1)]
    return [
        (statistics.median(seconds for seconds, _ in runs), runs[0][1])
        for runs in zip(*rounds[1:], strict=True)
    ]


def find_overall_rates(output: str) -> list[str]:
    return re.findall(r"[\d.]+%", next(line for line in output.splitlines() if "overall" in line.lower()))


def compare_with_spyder(cases: dict[str, list[Path]], peer_directory: Path, run_count: int) -> None:
    print(f"{'CPU time':18}{'dercast':>9}{'spy-der':>9}{'ratio':>7}  DER (dercast, spy-der)")
    for name, paths in cases.items():
        arguments = build_arguments(paths)
        commands = [[*DERCAST_COMMAND, *arguments], [peer_directory / "spyder", *arguments]]
        (seconds, output), (peer_seconds, peer_output) = measure_commands(commands, run_count)
        ders = f"{find_overall_rates(output)[0]}, {find_overall_rates(peer_output)[-1]}"
        print(f"{name:18}{seconds:8.3f}s{peer_seconds:8.3f}s{peer_seconds / seconds:6.1f}x  {ders}")


def compare_with_pyannote(paths: list[Path], peer_directory: Path, run_count: int) -> None:
    """pyannote.metrics runs once. dercast also computes the clustering metrics, which it lacks."""
    arguments = build_arguments(paths)
    command = [*DERCAST_COMMAND, *arguments, "--metrics", "all", "--convention", "pyannote", "--json"]
    [(seconds, output)] = measure_commands([command], run_count)
    run_command([peer_directory / "python", PYANNOTE_SCRIPT, "--help"])  # Compiles its bytecode.
    peer_seconds, peer_output = run_command([peer_directory / "python", PYANNOTE_SCRIPT, *arguments])
    print(f"\nAll metrics: dercast {seconds:.3f} s, pyannote.metrics {peer_seconds:.1f} s", end="")
    print(f", {peer_seconds / seconds:.0f}x. Largest difference, in any recording or overall:")
    result, expected = json.loads(output), json.loads(peer_output)
    rows = {row["id"]: row for row in result["recordings"]} | {"overall": result["overall"]}
    for name in expected["overall"]:
        differences = [
            abs(row[name] - expected[key][name]) for key, row in rows.items() if row[name] is not None
        ]
        print(f"{name:22}{max(differences):8.1e}  ({len(rows) - len(differences)} undefined in dercast)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peers", type=Path, default=Path(sys.executable).parent, help="their bin directory")
    parser.add_argument("--only", choices=("spy-der", "pyannote"))
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    work_directory, data_directory = args.work / "scoring", args.data / "scoring"
    work_directory.mkdir(parents=True, exist_ok=True)
    # Every tool runs from compiled bytecode, as it does once installed.
    os.environ.update(
        PYTHONPYCACHEPREFIX=str(work_directory / "bytecode"), PYTHONDONTWRITEBYTECODE="", PYTHONUTF8="1"
    )
    paths = [
        data_directory / "voxconverse-test" / name for name in ("ref.rttm", "pyannote31.rttm", "all.uem")
    ]
    if args.only != "pyannote":
        cases = {
            "VoxConverse test": paths,
            "ten copies": write_ten_copies(paths, work_directory),
            "nine hours": write_long_recording(data_directory / "ami-test", work_directory),
        }
        compare_with_spyder(cases, args.peers, args.runs)
    if args.only != "spy-der":
        compare_with_pyannote(paths, args.peers, args.runs)


if __name__ == "__main__":
    main()
