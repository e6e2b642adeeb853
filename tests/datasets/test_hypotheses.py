from pathlib import Path

import pytest

from dercast.datasets.hypotheses import build_source_names


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["x/aws.json.gz", "x/local.rttm"], ["aws", "local"]),
        (["x/v1/out.rttm", "x/v2/out.rttm", "x/v2/b.rttm"], ["v1/out", "v2/out", "b"]),
        (["out.rttm", "out.json"], ["out.rttm", "out.json"]),
        (["pyannote-3.1"], ["pyannote-3.1"]),
    ],
)
def test_hypotheses_get_the_shortest_unique_names(write_file, paths, names):
    write_file("pyannote-3.1/a.rttm")
    assert build_source_names([Path(path) for path in paths]) == names
