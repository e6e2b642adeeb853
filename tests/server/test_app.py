"""The routes of a real service: results, errors and metrics."""

import base64
import json

import numpy as np
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from media import encode_audio
from schemathesis.specs.openapi.checks import positive_data_acceptance

import dercast
from dercast.formats import read_turns


@pytest.fixture(scope="module")
def schema(service):
    schema = schemathesis.openapi.from_dict(service.client.get("/openapi.json").json())
    schema.config.update(base_url=service.url)
    return schema


def parse_result(schema, response):
    """Return a successful response's object, which must match the published schema."""
    assert response.status_code == 200, response.text
    schema[response.url.path]["POST"].validate_response(to_schemathesis_response(response))
    return response.json()


def to_schemathesis_response(response):
    request = requests.Request("POST", str(response.url)).prepare()
    headers = {name: [value] for name, value in response.headers.items()}
    return schemathesis.Response(response.status_code, headers, response.content, request, 0, True)


def write_files(files, directory):
    for name, content in files.values():
        (directory / name).write_bytes(content)
    return [directory / name for name, _ in files.values()]


def get_error(response):
    return response.status_code, response.json()["code"]


def test_estimate_equals_the_cli(service, schema, cli, call_files, tmp_path):
    audio, hypothesis = write_files(call_files, tmp_path)
    options = "--escalate-above", 0, "--json", "--jobs", 1
    expected = json.loads(cli("estimate", audio, "--hypothesis", hypothesis, *options)[1])
    count = service.get_metric("dercast_estimated_der_count")
    result = parse_result(schema, service.post("estimate", call_files, escalate_above=0))
    assert (result["status"], result["decision"]["escalate"]) == ("ok", True)
    assert result == expected | {"audio": "call.wav", "inputs": None}
    assert result.keys() - {"inputs"} == set(
        schema.raw_schema["components"]["schemas"]["EstimateResponse"]["properties"]
    )
    assert service.get_metric("dercast_estimated_der_count") == count + 1


def test_protocol_and_routing_options_equal_the_cli(service, schema, cli, call_files, tmp_path):
    audio, hypothesis = write_files(call_files, tmp_path)
    options = ["--collar", 0.25, "--escalate-above", 0.01, "--no-features", "--json", "--jobs", 1]
    expected = json.loads(cli("estimate", audio, "--hypothesis", hypothesis, *options)[1])
    response = service.post("estimate", call_files, collar=0.25, escalate_above=0.01, features=False)
    result = parse_result(schema, response)
    assert result == expected | {"audio": "call.wav", "inputs": None}
    assert (result["protocol"]["collar"], result["decision"]["escalate"]) == (0.25, True)
    result = service.post("estimate", call_files, skip_overlap=True, features=False).json()
    assert result["protocol"]["overlap"] != expected["protocol"]["overlap"]


def test_estimate_diarizes_without_a_hypothesis_and_counts_advice(service, schema, speech):
    files = {"audio": ("loud.wav", encode_audio(np.clip(30 * speech[:96_000], -1, 1)))}
    count = service.get_metric("dercast_advice_total", cause="clipping")
    result = parse_result(schema, service.post("estimate", files, features=False, num_speakers=1))
    assert len({turn["speaker"] for turn in result["turns"]}) == 1
    assert service.get_metric("dercast_advice_total", cause="clipping") == count + 1
    result = service.post("estimate", files, features=False, expect=["clipping", "noise"]).json()
    assert "clipping" not in [advice["cause"] for advice in result["advice"]]


def test_headerless_audio_is_recognized_by_its_extension(service, speech):
    audio = encode_audio(speech[:48_000], "g722", "g722")
    result = service.post("estimate", {"audio": ("call.g722", audio)}, features=False).json()
    assert (result["status"], result["duration"]) == ("ok", pytest.approx(3, abs=0.05))


def test_score_equals_the_cli(service, schema, cli, score_files):
    options = ["--collar", 0.25, "--explain", "--json", "--metrics", "purity", "coverage"]
    expected = json.loads(cli("score", *score_files.values(), *options)[1])
    response = service.post("score", score_files, collar=0.25, explain=True, metrics=["purity", "coverage"])
    assert parse_result(schema, response) == expected


def test_correct_equals_the_function(service, schema, example, tmp_path):
    hypothesis, output = tmp_path / "meeting.csv", tmp_path / "corrected.csv"
    [turns] = read_turns(example.with_suffix(".rttm")).values()
    rows = [f"{turn.start + 2:.3f},{turn.end + 2:.3f},{turn.speaker}\n" for turn in turns]
    hypothesis.write_text("".join(["start,end,speaker\n", *rows]))
    [correction] = dercast.correct(example, hypothesis, output, jobs=1)
    result = parse_result(schema, service.post("correct", {"audio": example, "hypothesis": hypothesis}))
    assert result["corrected"].encode() == output.read_bytes() != hypothesis.read_bytes()
    assert result["changes"] == correction.to_dict()["changes"]
    assert (result["hypothesis"], result["output"]) == ("meeting.csv", None)


def test_correct_returns_a_file_that_is_not_utf8_as_base64(service, call_files):
    name, content = call_files["hypothesis"]
    content = content.decode().encode("utf-16")
    files = call_files | {"hypothesis": (name, content)}
    result = service.post("correct", files, min_probability=1).json()
    assert (result["corrected_encoding"], base64.b64decode(result["corrected"])) == ("base64", content)


@pytest.mark.parametrize(
    ("files", "fields", "code", "message"),
    [
        ({"audio": ("call.wav", b"not audio")}, {}, "invalid_audio", "call.wav: is not an audio file"),
        ({"audio": ("call.wav", b"")}, {}, "invalid_audio", "call.wav: is empty"),
        ({"hypothesis": ("a.csv", b"start,end,speaker\n1,x,a")}, {}, "invalid_turns", "a.csv, line 2"),
        ({"hypothesis": ("a.doc", b"some text")}, {}, "unknown_format", "a.doc: unknown format"),
        ({"uem": ("a.uem", b"call 1 5")}, {}, "invalid_uem", "a.uem, line 1"),
        ({"embeddings": ("a.npz", b"text")}, {}, "invalid_embeddings", "a.npz: cannot be read"),
        ({"audio": None}, {}, "invalid_parameter", "`audio` is required"),
        ({}, {"channel": 2}, "invalid_parameter", "call.wav: has no channel 2"),
        ({}, {"collar": "nan"}, "invalid_parameter", "`collar` is invalid"),
        ({}, {"escalate_above": 20}, "invalid_parameter", "`escalate_above` must be"),
        ({}, {"expect": "wind"}, "invalid_parameter", "`expect` must be one of"),
        ({}, {"system": "light"}, "invalid_parameter", "`system` configures"),
        ({}, {"model": "paper"}, "invalid_parameter", "`model` is not a parameter"),
        ({}, {"channel": [1, 2]}, "invalid_parameter", "`channel` was passed 2 times"),
    ],
)
def test_unusable_input_is_422(service, call_files, files, fields, code, message):
    files = {field: file for field, file in (call_files | files).items() if file}
    response = service.post("estimate", files, **fields)
    assert get_error(response) == (422, code)
    assert response.json()["message"].startswith(message)


def test_protocol_errors_are_json(service, score_files):
    client = service.client
    assert get_error(client.get("/v1/estimate")) == (405, "method_not_allowed")
    assert get_error(client.get("/docs")) == (404, "not_found")
    assert get_error(client.post("/v1/estimate", json={"audio": "call.wav"})) == (422, "invalid_request")
    assert get_error(service.post("score?collar=1", score_files)) == (422, "invalid_parameter")
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert get_error(client.post("/v1/score", content=b"text", headers=headers)) == (422, "invalid_request")
    assert service.get_metric("dercast_requests_total", route="other", status="404") >= 1


def test_paths_and_manifests_open_nothing(service, cli, call_files, example, score_files, tmp_path):
    entry = {"audio_filepath": str(example), "rttm_filepath": str(score_files["reference"])}
    manifest = ("manifest.json", json.dumps(entry).encode())
    [manifest_path] = write_files({"": manifest}, tmp_path)
    assert cli("score", manifest_path, manifest_path)[0] == 0  # The CLI does follow it.
    for route, files, field in [
        ("estimate", call_files, "hypothesis"),
        ("correct", call_files, "hypothesis"),
        ("score", score_files, "reference"),
        ("score", score_files, "hypothesis"),
    ]:
        for name in ("manifest.json", "manifest.rttm"):
            response = service.post(route, files | {field: (name, manifest[1])})
            assert get_error(response) == (422, "manifest_not_allowed")
    table = ("list.csv", f"audio,hypothesis\n{example},{score_files['reference']}\n".encode())
    assert service.post("estimate", call_files | {"hypothesis": table}).status_code == 422
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:51\n#EXTINF:51,\n{example}\n#EXT-X-ENDLIST\n".encode()
    concat = f"ffconcat version 1.0\nfile '{example}'\n".encode()
    for audio in (manifest, table, ("a.m3u8", playlist), ("a.ffconcat", concat), ("a.wav", concat)):
        assert get_error(service.post("estimate", {"audio": audio})) == (422, "invalid_audio")
    response = service.post("estimate", {"hypothesis": call_files["hypothesis"]}, audio=str(example))
    assert "must be an uploaded file" in response.json()["message"]


@pytest.mark.parametrize(
    ("name", "expected_id"),
    [
        ("../../call.csv", "call"),
        (r"calls\1.csv", "1"),
        ("..", "reference"),
        ("Zoë 1.csv", "Zoë 1"),
        ("é" * 200 + ".csv", "é" * 118),
    ],
)
def test_a_file_name_is_only_an_id(service, call_files, name, expected_id):
    file = (name, call_files["hypothesis"][1])
    response = service.post("score", {"reference": file, "hypothesis": file})
    assert [recording["id"] for recording in response.json()["recordings"]] == [expected_id]


def test_uploads_are_not_kept_or_logged(service):
    turns = b"start,end,speaker\n0,1,Confidential\n"
    files = {"reference": ("confidential.csv", turns), "hypothesis": ("other.csv", turns)}
    assert "confidential" in service.post("score", files).json()["recordings"][0]["notes"][0]
    assert "confidential" not in service.log_path.read_text().lower()
    assert list(service.temporary_directory.glob("dercast*")) == []


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(data=strategies.data())
def test_generated_requests_match_the_schema(schema, mode, data):
    case = data.draw(schema.as_strategy(generation_mode=mode))
    # Random bytes satisfy the schema of a file, but are not audio or turns.
    case.call_and_validate(excluded_checks=[positive_data_acceptance])
