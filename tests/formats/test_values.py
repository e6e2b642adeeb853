"""A Python value gives the same turns as its file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dercast
from dercast import DercastError
from dercast.datasets.hypotheses import split_sources
from dercast.formats import load_recordings, read_turns

CASES = [path.parent for path in Path(__file__).with_name("cases").glob("*/expected.rttm")]
JSON_FILES = sorted(path for case in CASES for path in case.glob("*.json"))
TUPLES = [(0.0, 2.5, "A"), (2.5, 4.0, "B")]
RECORDS = [dict(zip(("start", "end", "speaker"), turn, strict=True)) for turn in TUPLES]
FRAME = pd.DataFrame(RECORDS)


@pytest.mark.parametrize("path", JSON_FILES, ids=lambda path: path.parent.name)
def test_parsed_json_equals_its_file(path):
    value = json.loads(path.read_text(encoding="utf-8"))
    assert split_sources(value) == [value]
    assert load_recordings(value, name=path.stem) == read_turns(path)


@pytest.mark.parametrize(
    "value",
    [
        RECORDS,
        tuple(RECORDS),
        {"segments": RECORDS},
        {"segments": [row | {"start": np.float32(row["start"])} for row in RECORDS], "language": "en"},
        {"call": RECORDS},
        {"call": {"segments": RECORDS}},
        {"call": FRAME},
        FRAME,
        FRAME.rename(columns=str.upper),
        FRAME.assign(start=pd.to_timedelta(FRAME.start, unit="s")),
        list(FRAME.itertuples()),
        dercast.Turns.from_tuples(TUPLES).to_dict(),
        dercast.Turns.from_tuples(TUPLES).to_dataframe(),
        dercast.Turns.from_tuples(TUPLES).to_annotation(),
    ],
)
def test_value_is_one_hypothesis_and_a_list_of_values_is_several(value):
    scores = dercast.score(TUPLES, value)
    assert (scores.der, scores.total) == (0, 4)
    assert [scores.der for scores in dercast.score(TUPLES, [value, value]).values()] == [0, 0]


def test_parsed_json_without_an_id_pairs_with_the_only_recording():
    assert list(dercast.score({"call": TUPLES}, {"segments": RECORDS})) == ["call"]
    with pytest.raises(DercastError, match="no recording id in common"):
        dercast.score({"call": TUPLES}, {"recording": RECORDS})


def test_dataframe_has_recordings_and_missing_speakers():
    frame = pd.concat({"a": FRAME.assign(speaker=[1, None]), "b": FRAME}, names=["recording"])
    recordings = load_recordings(frame)
    assert list(recordings) == ["a", "b"]
    assert recordings["a"].get_rows() == [(0, 2.5, "1", None), (2.5, 4, None, None)]


def test_mapping_of_ids_may_have_silence_and_a_vendor_format():
    recordings = load_recordings({"a": {"segments": RECORDS}, "b": []}, format="whisperx")
    assert [len(turns) for turns in recordings.values()] == [2, 0]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"segments": [{"start": 0, "end": 1, "text": "hi"}]}, "diarization was off"),
        ({"version": 3, "items": [{"a": 1, "b": 2}]}, "unknown JSON layout"),
        ([{"start": 0, "end": "soon", "speaker": "A"}], "not a time"),
        (FRAME.drop(columns="start"), "no start column"),
        (dercast.Estimate("call", None, "error"), "has no turns"),
    ],
)
def test_invalid_value_names_the_cause(value, message):
    with pytest.raises(DercastError, match=message):
        load_recordings(value)
