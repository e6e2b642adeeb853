from dercast.audio import AudioOptions
from dercast.reports.html.audio import build_audio_link


def test_a_link_never_names_the_home_directory(tmp_path, monkeypatch):
    home = tmp_path / "home" / "username"
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(home))
    audio = home / "calls" / "a.wav"
    assert build_audio_link(audio, tmp_path / "public", AudioOptions()) is None
    assert build_audio_link(audio, home / "reports", AudioOptions())["url"] == "../calls/a.wav"
