"""With --json, a failure has a `code` on standard output, also if the run cannot start."""

import json

import pytest

BAD_HYPOTHESES = {
    "invalid_turns": "SPEAKER meeting 1 abc 1 <NA> <NA> a <NA> <NA>\n",
    "file_not_found": None,
}


@pytest.mark.parametrize("code", BAD_HYPOTHESES)
def test_bad_hypothesis_has_a_code(cli, example, tmp_path, code):
    path = tmp_path / "vendor.rttm"
    if BAD_HYPOTHESES[code]:
        path.write_text(BAD_HYPOTHESES[code])
    status, stdout, stderr = cli("estimate", example, "--hypothesis", path, "--json")
    result = json.loads(stdout)
    assert (status, result["status"], result["code"]) == (1, "error", code)
    assert (result["id"], result["hypothesis"], result["der"]) == ("meeting", "vendor", None)
    assert stderr == f"dercast: {result['message']}\n"
    status, stdout, _ = cli("score", example.with_suffix(".rttm"), path, "--json")
    assert (status, json.loads(stdout)["code"]) == (1, code)


def test_failed_batch_has_no_id(cli, example, tmp_path):
    _, stdout, _ = cli("estimate", example.parent, "--hypothesis", tmp_path / "missing.rttm", "--json")
    assert json.loads(stdout)["id"] is None


def test_bad_audio_has_a_code(cli, tmp_path):
    (path := tmp_path / "call.wav").write_text("not audio")
    status, stdout, _ = cli("estimate", path, "--json")
    assert (status, json.loads(stdout)["code"]) == (1, "invalid_audio")
