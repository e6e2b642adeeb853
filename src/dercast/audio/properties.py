"""The stored properties of an audio file, which other libraries' manifests must state."""

from pathlib import Path

from dercast.audio.decoding import open_media_file


def read_audio_properties(path: Path) -> tuple[int, int] | None:
    """Return the sample rate and the channel count, or None unless the file has exactly one audio track."""
    if not path.is_file():
        return None
    with open_media_file(path, str(path)) as media_file, media_file.open_container() as container:
        streams = container.streams.audio
        return (streams[0].cctx.sample_rate, streams[0].cctx.channels) if len(streams) == 1 else None
