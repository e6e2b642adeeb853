import numpy as np
import pytest
from media import encode_audio

from dercast.audio import SAMPLE_RATE


@pytest.mark.parametrize("arguments", [("diarize", "--system=auto", "--output=out"), ("monitor",)])
def test_quiet_8bit_audio_is_rejected(arguments, speech, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = speech[: 6 * SAMPLE_RATE]
    samples = np.rint(128 * clip * 10 ** (-46 / 20) / clip.std()) / 128
    (tmp_path / "a.wav").write_bytes(encode_audio(samples, "wav", "pcm_u8"))
    status, _, err = cli(*arguments, "a.wav")
    assert (status, "too quiet for its 8-bit samples" in err) == (1, True)
