"""Whatever is in a file, the readers return valid turns or raise a one-line DercastError."""

import copy
import gzip
import json
import os
import random

import pytest
from turn_files import FILES, JSON

from dercast import DercastError
from dercast.formats import READABLE_FORMATS, WRITABLE_FORMATS, format_turns, input_file, read_turns
from dercast.formats.registry import MAX_NESTING_DEPTH

ROUND_COUNT = int(os.environ.get("DERCAST_FUZZ_ROUNDS", "40"))
BYTE_STRINGS = [
    b"",
    b"\0",
    b"\xff",
    b'"',
    b"\n",
    b"\t",
    b"-",
    b",",
    b":",
    b"[",
    b"<",
    b"&",
    b"nan",
    b"1e999",
    b"9" * 5000,
]
VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**400,
    float("nan"),
    "",
    "x\n",
    "\ud800",
    "\0",
    [],
    [[]],
    [None],
    {},
    {"a": 1},
]
DOCUMENTS = JSON | {
    "nemo": [
        {"audio_filepath": "a.wav", "offset": 1, "duration": 2, "rttm_filepath": "a.rttm", "uem_filepath": ""}
    ],
    "dercast": {"format": 1, "content": "turns", "recordings": [{"id": "a", "turns": JSON["json-list"]}]},
}


def assert_reads_or_rejects(path, rng):
    try:
        recordings = read_turns(path, rng.choice(list(READABLE_FORMATS)) if rng.random() < 0.2 else None)
    except DercastError as error:
        assert str(error).startswith(str(path.parent))
        assert "\n" not in str(error)
        assert len(str(error)) < 800
        return
    for name, turns in recordings.items():
        assert all(0 <= start <= end and speaker for start, end, speaker, _ in turns)
        format_turns({name: turns}, rng.choice(list(WRITABLE_FORMATS))).encode()


@pytest.mark.parametrize("sample", FILES)
def test_corrupt_bytes(write_file, sample):
    rng = random.Random(sample)
    for _ in range(ROUND_COUNT):
        data = bytearray(FILES[sample])
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(data) + 1)
            data[start : start + rng.choice([0, 1, 5, 60])] = rng.choice([*BYTE_STRINGS, rng.randbytes(1)])
        assert_reads_or_rejects(write_file(sample, bytes(data)), rng)


def iterate_fields(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from iterate_fields(node[key])


@pytest.mark.parametrize("sample", DOCUMENTS)
def test_json_of_the_wrong_shape(write_file, sample):
    write_file("a.rttm", FILES["rttm.rttm"])
    rng = random.Random(sample)
    for _ in range(ROUND_COUNT):
        document = copy.deepcopy(DOCUMENTS[sample])
        parent, key = rng.choice(list(iterate_fields(document)))
        if rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = rng.choice(VALUES)
        assert_reads_or_rejects(write_file("a.json", json.dumps(document)), rng)


@pytest.mark.parametrize("depth", [MAX_NESTING_DEPTH + 1, 100_000])
def test_nesting_over_the_limit(read_content, depth):
    with pytest.raises(DercastError, match="levels deep"):
        read_content("a.json", '{"segments": [], "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}")
    with pytest.raises(DercastError, match="levels deep"):
        read_content("a.eaf", "<ANNOTATION_DOCUMENT>" * depth)


def test_nesting_at_the_limit(read_content):
    inner = "[" * (MAX_NESTING_DEPTH - 1) + "]" * (MAX_NESTING_DEPTH - 1)
    assert len(read_content("a.json", '{"segments": [], "x": ' + inner + "}")) == 0


def test_size_over_the_limit_also_after_decompression(read_content, monkeypatch):
    monkeypatch.setattr(input_file, "MAX_BYTES", 2**20)
    assert len(read_content("a.rttm", b" " * 2**20)) == 0
    for name, pack in [("a.rttm", bytes), ("a.json.gz", gzip.compress)]:
        with pytest.raises(DercastError, match="limit of 1 MiB"):
            read_content(name, pack(b" " * (2**20 + 1)))


def test_xml_entities_are_rejected(read_content):
    with pytest.raises(DercastError, match="XML entities"):
        read_content("a.eaf", '<!DOCTYPE d [<!ENTITY e "x">]><ANNOTATION_DOCUMENT>&e;</ANNOTATION_DOCUMENT>')
