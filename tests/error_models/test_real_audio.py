"""Accuracy on real conversations that the default model was not trained on."""

import numpy as np

import dercast
from dercast.formats.rttm import read_rttm


def test_estimates_are_accurate_and_covered(corpus):
    directory, estimator = corpus / "conversations/real", dercast.Estimator(features=False)
    references, *systems = (
        read_rttm(directory / f"{name}.rttm") for name in ("reference", "pyannote", "senko")
    )
    rows = []
    # The speakers of ami_tst00 are in a training meeting.
    for path in sorted(path for path in (directory / "audio").iterdir() if "ami_tst00" not in path.stem):
        analysis = estimator.analyse(path)
        for hypotheses in systems:
            turns = hypotheses.get(path.stem, dercast.Turns())
            estimate = estimator.judge(analysis, turns, id=path.stem, hypothesis="system")
            if estimate.status == "ok":
                rows.append(
                    (
                        dercast.score(references[path.stem], turns).overall.der,
                        estimate.der,
                        *estimate.interval,
                    )
                )
    true_der, estimated_der, lower, upper = np.minimum(rows, 1).T
    assert len(rows) >= 70
    assert np.corrcoef(true_der, estimated_der)[0, 1] > 0.82
    assert np.abs(estimated_der - true_der).mean() < 0.11
    assert np.mean((lower <= true_der) & (true_der <= upper)) >= 0.8
