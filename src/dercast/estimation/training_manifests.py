"""A pseudo-label chunk as a line of a Lhotse or NeMo manifest."""

from pathlib import Path
from typing import Any, NamedTuple

from dercast.estimation.pseudo_labels import Chunk


class AudioFile(NamedTuple):
    """A recording's file as it is stored. `channel` is the one that was estimated, counted from 1."""

    path: str
    sample_rate: int
    channel_count: int
    duration: float
    channel: int | None = None


def build_lhotse_cut(recording_id: str, chunk: Chunk, audio: AudioFile) -> dict[str, Any]:
    """Return a `MonoCut`, or a `MultiCut` if several channels were mixed. Its times are from its start."""
    cut_id, all_channels = _build_chunk_id(recording_id, chunk), list(range(audio.channel_count))
    is_mono = audio.channel is not None or audio.channel_count == 1
    channel = (audio.channel or 1) - 1 if is_mono else all_channels
    sample_count = round(audio.duration * audio.sample_rate)
    supervisions = [
        {
            "id": f"{cut_id}-{index}",
            "recording_id": recording_id,
            "start": round(turn.start - chunk.start, 6),
            "duration": round(turn.end - turn.start, 6),
            "channel": channel,
            "speaker": turn.speaker,
            **({"text": turn.text} if turn.text else {}),
        }
        for index, turn in enumerate(chunk.turns)
        if round(turn.end - turn.start, 6) > 0
    ]
    return {
        "id": cut_id,
        "start": chunk.start,
        "duration": round(chunk.end - chunk.start, 6),
        "channel": channel,
        "supervisions": supervisions,
        "recording": {
            "id": recording_id,
            "sources": [{"type": "file", "channels": all_channels, "source": audio.path}],
            "sampling_rate": audio.sample_rate,
            "num_samples": sample_count,
            "duration": sample_count / audio.sample_rate,
            "channel_ids": all_channels,
        },
        "custom": {"expected_der": round(chunk.expected_der, 4)},
        "type": "MonoCut" if is_mono else "MultiCut",
    }


def build_nemo_entry(
    recording_id: str, chunk: Chunk, audio: AudioFile, rttm_path: Path, uem_path: Path
) -> dict[str, Any]:
    """Return the keys of both NeMo's diarization and speech recognition manifests."""
    return {
        "uniq_id": _build_chunk_id(recording_id, chunk),
        "audio_filepath": audio.path,
        "offset": chunk.start,
        "duration": round(chunk.end - chunk.start, 6),
        "label": "infer",
        "text": " ".join(turn.text for turn in chunk.turns if turn.text) or "-",
        "num_speakers": len({turn.speaker for turn in chunk.turns}),
        "rttm_filepath": str(rttm_path.absolute()),
        "uem_filepath": str(uem_path.absolute()),
        "expected_der": round(chunk.expected_der, 4),
    }


def _build_chunk_id(recording_id: str, chunk: Chunk) -> str:
    return f"{recording_id}-{round(chunk.start * 1000):08}"
