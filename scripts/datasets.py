"""Simulate the sets that the built-in models are trained and evaluated on.

Usage: python scripts/datasets.py DATA WORK [SET...]

Each set is written to WORK/<set>. An interrupted run resumes.
"""

import argparse
import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dercast.core.turns import Turns
from dercast.datasets.labeled import find_items
from dercast.evaluation.loading import LabeledItem
from dercast.formats.rttm import read_rttm
from dercast.simulation.conversation import SimulationConfig
from dercast.simulation.dataset import write_dataset
from dercast.simulation.sources import (
    SourceCorpus,
    extract_templates,
    group_by_directory,
    select_speaker_fold,
)
from dercast.simulation.turn_taking import TurnTemplate

FIELD_CORPORA = ("meetings", "diarbench-hindi", "voxconverse", "sarawak-malay", "earnings21", "harper-valley")
ENCODER_GROUPS = {
    *("4346818", "4359971", "4360717", "4363614", "4365024", "4365948", "4367318"),
    *("4367535", "4384683", "4384744", "4387332", "4394084", "4397829"),
}
"""The conference calls whose voices train the frame encoder, and which the default model therefore omits."""
TEST_ROOMS = {"office", "aula_carolina", "StPatricksChurchPatrington", "UndergroundCarPark"}
# The AMI and VoxConverse rows of `outcomes` are test sets, so they are omitted.
TEMPLATE_CORPORA = ("aishell", "alimeeting", "dihard", "msdwild")
MAX_TEMPLATE_DER = 0.2
# Each excerpt of `conversations/real` occurs three times: as recorded, and degraded twice.
EXCERPT_PATTERN = r"^.*(?=-(clean|mild|harsh)$)"

COMMON_SCENES = ("degraded", "clean", "call", "meeting", "wild")
DENSE_SCENES = (*COMMON_SCENES, "crosstalk")
SHORT = {"duration": (15, 120), "scenes": COMMON_SCENES}
MEDIUM = {"duration": (180, 600), "scenes": COMMON_SCENES}
LONG = {"duration": (1800, 1800), "speakers": (2, 10), "scenes": ("clean", "meeting", "call")}
CROSSTALK = {"duration": (20, 90), "scenes": ("crosstalk",)}
SPARSE = {"duration": (20, 120), "scenes": ("sparse",)}
# By name: (seed, [(conversation count, SimulationConfig arguments), ...]).
SETS = {
    "calibration": (2, [(190, SHORT), (14, MEDIUM), (2, LONG), (22, CROSSTALK), (22, SPARSE)]),
    "fit": (1, [(760, SHORT), (56, MEDIUM), (4, LONG), (90, CROSSTALK), (110, SPARSE)]),
    "test": (3, [(150, {"duration": (30, 120), "scenes": DENSE_SCENES})]),
    "test-calls": (4, [(40, {"duration": (60, 240), "speakers": (2, 2), "scenes": ("call",)})]),
    "test-long": (5, [(6, {"duration": (3600, 3600), "speakers": (2, 10), "scenes": DENSE_SCENES})]),
    "test-sparse": (6, [(50, SPARSE)]),
}


def load_items(
    directory: Path, hypothesis_paths: Sequence[Path] = (), *, fill_missing: bool = False
) -> list[LabeledItem]:
    """Read a directory with `audio/`, `reference.rttm` and, optionally, `groups.csv` (id, group).

    Args:
        hypothesis_paths: One RTTM file for each system.
        fill_missing: Treat a recording that such a file omits as an empty hypothesis, not as a missing one.
    """
    items = find_items(
        directory / "audio", directory / "reference.rttm", group=EXCERPT_PATTERN, require_hypothesis=False
    )
    systems = {path.stem: read_rttm(path) for path in hypothesis_paths}
    groups = {}
    if (groups_path := directory / "groups.csv").exists():
        rows = list(csv.reader(groups_path.read_text(encoding="utf-8").splitlines()))
        groups = {row[0]: row[1] for row in rows[1:]}
    return [
        replace(
            item,
            group=groups.get(item.id, item.group),
            hypotheses={
                name: turns.get(item.id, Turns())
                for name, turns in systems.items()
                if fill_missing or item.id in turns
            },
        )
        for item in items
    ]


def load_supplied_items(data_directory: Path, name: str) -> list[LabeledItem]:
    """Read `conversations/simulated` or `conversations/real`, with pyannote's and senko's hypotheses."""
    directory = data_directory / "conversations" / name
    return load_items(directory, [directory / "pyannote.rttm", directory / "senko.rttm"], fill_missing=True)


def load_field_items(data_directory: Path, work_directory: Path, corpus: str) -> list[LabeledItem]:
    """Read a real corpus with its hypotheses and those in WORK/hypotheses, without `ENCODER_GROUPS`."""
    directory = data_directory / "conversations/field" / corpus
    paths = [*directory.glob("*.rttm"), *(work_directory / "hypotheses" / corpus).glob("*.rttm")]
    items = load_items(directory, sorted(path for path in paths if path.stem != "reference"))
    return [item for item in items if item.group not in ENCODER_GROUPS]


def load_training_templates(data_directory: Path) -> list[list[TurnTemplate]]:
    with (data_directory / "outcomes/scores.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if float(row["der"]) < MAX_TEMPLATE_DER]
    template_sets = []
    for corpus in TEMPLATE_CORPORA:
        hypotheses = read_rttm(data_directory / "outcomes" / f"{corpus}.rttm")
        ids = {row["recording"] for row in rows if row["corpus"] == corpus}
        template_sets.append(extract_templates({name: hypotheses[name] for name in ids & hypotheses.keys()}))
    # These are the only true references, and the only ones with long turns, so they have triple weight.
    return template_sets + 3 * [
        extract_templates(read_rttm(data_directory / "scoring/voxconverse-dev/ref.rttm"))
    ]


def load_sources(data_directory: Path, name: str) -> SourceCorpus:
    """Test sets share no speaker, noise, room or turn-taking template with the other sets."""
    is_test = name.startswith("test")
    split = "test" if is_test else "train"
    speakers = group_by_directory(data_directory / "speech" / split)
    all_rooms = group_by_directory(data_directory / "rooms")
    rooms = {room: paths for room, paths in all_rooms.items() if (room.name in TEST_ROOMS) == is_test}
    if is_test:
        paths = (
            data_directory / "scoring" / corpus / "ref.rttm" for corpus in ("ami-test", "voxconverse-test")
        )
        template_sets = [extract_templates(read_rttm(path)) for path in paths]
    else:
        speakers = select_speaker_fold(speakers, 0, 5, held_out=name == "calibration")
        template_sets = load_training_templates(data_directory)
    return SourceCorpus(speakers, template_sets, group_by_directory(data_directory / "noise" / split), rooms)


def build_configs(name: str) -> dict[str, SimulationConfig]:
    seed, subsets = SETS[name]
    all_arguments = [arguments for count, arguments in subsets for _ in range(count)]
    return {
        f"{name}{index:04}": SimulationConfig(seed, index, **arguments)
        for index, arguments in enumerate(all_arguments)
    }


def simulate_set(data_directory: Path, work_directory: Path, name: str) -> Path:
    write_dataset(load_sources(data_directory, name), build_configs(name), work_directory / name)
    return work_directory / name


def build_parser(docstring: str) -> argparse.ArgumentParser:
    """Return a parser with the DATA and WORK arguments that the scripts share."""
    parser = argparse.ArgumentParser(description=docstring.splitlines()[0])
    parser.add_argument("data", type=Path, help="the research data")
    parser.add_argument("work", type=Path, help="a directory for simulated sets and caches")
    return parser


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("sets", nargs="*", choices=list(SETS), help="default: all")
    args = parser.parse_args()
    for name in args.sets or SETS:
        print(simulate_set(args.data, args.work, name))


if __name__ == "__main__":
    main()
