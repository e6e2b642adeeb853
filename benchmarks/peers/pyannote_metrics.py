"""Print, as JSON, pyannote.metrics' values of the metrics that `dercast score` shares with it.

Run it in an environment that has pyannote.metrics. `--collar` is the width on each side, as in dercast.
"""

import argparse
import json

from pyannote.core import Annotation
from pyannote.database.util import load_rttm, load_uem
from pyannote.metrics import detection, diarization, identification


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference")
    parser.add_argument("hypothesis")
    parser.add_argument("--uem", required=True)
    parser.add_argument("--collar", type=float, default=0.0)
    parser.add_argument("--skip-overlap", action="store_true")
    args = parser.parse_args()
    options = {"collar": 2 * args.collar, "skip_overlap": args.skip_overlap}
    metrics = {
        "der": diarization.DiarizationErrorRate(**options),
        "jer": diarization.JaccardErrorRate(**options),
        "purity": diarization.DiarizationPurity(),
        "coverage": diarization.DiarizationCoverage(),
        "detection_error": detection.DetectionErrorRate(**options),
        "identification_error": identification.IdentificationErrorRate(**options),
        "speaker_count_error": diarization.DiarizationSpeakerCountError(),
        "overlap_precision": detection.DetectionPrecision(**options),
        "overlap_recall": detection.DetectionRecall(**options),
    }
    references, hypotheses = load_rttm(args.reference), load_rttm(args.hypothesis)
    results = {}
    for recording_id, uem in load_uem(args.uem).items():
        turns = [side.get(recording_id, Annotation(recording_id)) for side in (references, hypotheses)]
        overlaps = [annotation.get_overlap().to_annotation() for annotation in turns]
        results[recording_id] = {
            name: metric(*(overlaps if name.startswith("overlap") else turns), uem=uem)
            for name, metric in metrics.items()
        }
    results["overall"] = {name: abs(metric) for name, metric in metrics.items()}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
