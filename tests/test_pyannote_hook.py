from types import SimpleNamespace

import numpy as np
import pytest

from dercast import DercastError
from dercast.pyannote_hook import PyannoteHook


def build_segmentation(active):
    return SimpleNamespace(data=active, sliding_window=SimpleNamespace(start=0.0, step=2.0, duration=10.0))


def test_each_active_speaker_is_timed_by_its_longest_non_overlapped_segment():
    active = np.zeros((2, 10, 3))
    active[0, [0, 2, 3, 4, 5], 0] = active[0, 5, 2] = active[1, 6:, 1] = 1
    vectors = np.arange(1.0, 13).reshape(2, 3, 2)
    hook = PyannoteHook("external")
    hook("segmentation", build_segmentation(active), file={})
    hook("embeddings", vectors, file={})
    hook("embeddings", vectors[0], file={}, total=2, completed=1)
    assert hook.arrays()["embeddings"].tolist() == [[1, 2], [5, 6], [9, 10]]
    assert hook.embeddings.segments.tolist() == [[2, 5], [5, 6], [8, 12]]
    assert hook.embeddings.encoder == "external"

    hook("segmentation", build_segmentation(np.zeros((3, 10, 3))), file={})
    assert len(hook.embeddings.vectors) == 0


def test_a_hook_that_never_ran_is_an_error():
    with pytest.raises(DercastError, match="received nothing"):
        PyannoteHook("external").arrays()
