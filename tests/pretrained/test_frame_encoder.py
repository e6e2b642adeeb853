import numpy as np

import dercast
from dercast.core.embeddings import l2_normalize
from dercast.pretrained import frame_encoder


def test_each_turn_is_nearest_to_a_turn_of_its_speaker(example):
    embeddings = dercast.Estimator().analyse(example).frame_embeddings.astype(np.float32)
    [reference] = dercast.convert(example.with_suffix(".rttm")).values()
    turns = [turn for turn in reference if turn.end - turn.start > 2]
    vectors = l2_normalize(
        np.array([embeddings[round(10 * a) : round(10 * b)].sum(axis=0) for a, b, *_ in turns])
    )
    nearest = (vectors @ vectors.T - 2 * np.eye(len(turns))).argmax(axis=1)
    assert len({turn.speaker for turn in turns}) > 1
    assert [turns[index].speaker for index in nearest] == [turn.speaker for turn in turns]


def test_embeddings_do_not_depend_on_the_block_size(example, monkeypatch):
    analysis = dercast.Estimator().analyse(example)
    expected = analysis.frame_embeddings
    monkeypatch.setattr(frame_encoder, "_BLOCK_FRAMES", 37)
    embeddings = frame_encoder.embed_frames(analysis.runtime, analysis.audio)
    assert len(embeddings) == round(10 * analysis.duration)
    assert np.abs(embeddings - expected).max() < 0.002 * np.abs(expected).max()
