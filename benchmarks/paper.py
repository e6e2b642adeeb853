"""Print how far sampling DNSMOS's windows moves that feature and the paper model's estimate.

Usage: python benchmarks/paper.py AUDIO_DIRECTORY HYPOTHESIS [--count N]
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np

import dercast
from dercast.audio import find_audio_files


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("audio_directory", type=Path)
    parser.add_argument("hypothesis", type=Path)
    parser.add_argument("--count", type=int, default=7, help="the number of recordings; each is slow")
    args = parser.parse_args()
    paths = list(islice(find_audio_files(args.audio_directory), args.count))
    sampled, full = (
        [
            (estimate.features["dnsmos"], 100 * estimate.der)
            for estimate in dercast.estimate_many(paths, args.hypothesis, model="paper", full_dnsmos=is_full)
            if estimate.status == "ok"
        ]
        for is_full in (False, True)
    )
    for name, changes in zip(("DNSMOS", "DER points"), np.abs(np.subtract(sampled, full)).T, strict=True):
        print(f"{name}: mean change {changes.mean():.2f}, max {changes.max():.2f}, n={len(changes)}")


if __name__ == "__main__":
    main()
