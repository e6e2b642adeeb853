import pytest

from dercast import DercastError
from dercast.datasets.discovery import find_recordings


def test_a_file_that_is_listed_twice_counts_once(write_file):
    write_file("calls/a.wav")
    assert list(find_recordings(["calls", "calls/a.wav"])) == ["a"]


@pytest.mark.parametrize("audio", ["calls", ["calls/monday", "calls/tuesday"], "m.csv"])
def test_equal_stems_in_two_directories_are_an_error_that_names_both(write_file, audio):
    write_file("calls/monday/a.wav")
    write_file("calls/tuesday/a.mp3")
    write_file("m.csv", "audio\ncalls/monday/a.wav\ncalls/tuesday/a.mp3\n")
    with pytest.raises(DercastError, match=r"monday.a\.wav and .*tuesday.a\.mp3 have the same id"):
        find_recordings(audio)
