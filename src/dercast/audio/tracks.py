"""Select or mix the audio tracks of a media file.

Each distinct track becomes one channel of the result, so tracks are mixed by the same rule as channels.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO, Literal, NamedTuple

import av
import numpy as np
from av.stream import Disposition

from dercast.audio.buffer import AudioBuffer
from dercast.audio.decoding import MediaFile, TrackDecoder, open_media_file
from dercast.audio.limits import MAX_CHANNELS, SAMPLE_RATE, Samples, build_audio_error
from dercast.audio.mixing import (
    LEVEL_FRAME_SAMPLES,
    compute_frame_powers,
    find_active_channels,
    find_loud_frames,
    power_to_db,
)
from dercast.core.errors import DercastError
from dercast.core.types import FloatArray, StrPath

_ALTERNATIVE = Disposition.dub | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_BLOCK_SAMPLES = 100 * LEVEL_FRAME_SAMPLES
_MAX_DELAY_SAMPLES = SAMPLE_RATE
_MIN_CORRELATION = 0.5  # Of two tracks that share a source. Crosstalk and echo stay below it.
_MAX_DUPLICATE_DEVIATION_DB = 6.0


class _Track(NamedTuple):
    number: int
    audio: AudioBuffer
    delay: int = 0
    """Samples by which the track lags another that carries the same source."""

    def read(self, start: int) -> Samples:
        return self.audio.read(start + self.delay, start + self.delay + _BLOCK_SAMPLES)


def validate_track(track: int | Literal["all"] | None, track_count: int, name: str) -> None:
    if track not in (None, "all", *range(1, track_count + 1)):
        remedy = "it has only one, so omit `track`" if track_count == 1 else f"choose from 1 to {track_count}"
        raise DercastError(
            f"{name}: has no audio track {track}; {remedy}",
            code="invalid_parameter",
            parameter="track",
            value=track,
        )


def load_tracks(
    source: StrPath | BinaryIO, name: str, track: int | Literal["all"] | None, channel: int | None
) -> AudioBuffer:
    """Decode a file. `track` and `channel` are those of `load_audio`."""
    with open_media_file(source, name) as media_file, media_file.open_container() as container:
        streams = container.streams.audio
        if not streams:
            raise build_audio_error(name, "has no audio track; pass a recording with sound")
        validate_track(track, len(streams), name)
        if track is None or track == "all":
            if len(streams) > 1:
                return _load_mix(media_file, streams, channel, allow_alternatives=track == "all")
            track = 1
        audio = TrackDecoder(media_file, container, track - 1).decode_audio(channel)
        audio.track_count = len(streams)
        return audio


def _load_mix(
    media_file: MediaFile, streams: Sequence[av.AudioStream], channel: int | None, *, allow_alternatives: bool
) -> AudioBuffer:
    name = media_file.name
    if len(streams) > MAX_CHANNELS:
        raise DercastError(
            f"{name}: has {len(streams)} audio tracks, but a mix is limited to {MAX_CHANNELS}; pass `track`",
            code="limit_exceeded",
            parameter="track",
        )
    decoded_tracks, notes = _decode_tracks(media_file, streams, channel)
    tracks = _select_distinct_tracks(decoded_tracks)
    with ExitStack() as stack:
        for track in decoded_tracks:
            if len(tracks) > 1 or track.number != tracks[0].number:
                stack.enter_context(track.audio)
        audio = tracks[0].audio
        if len(tracks) > 1:
            tracks.sort(key=lambda track: track.number)
            numbers = _format_numbers(track.number for track in tracks)
            if not allow_alternatives and _are_alternatives([streams[track.number - 1] for track in tracks]):
                raise DercastError(
                    f"{name}: audio tracks {numbers} are tagged as different languages or as a commentary; "
                    "pass `track` with the number of one, or `track='all'` to mix them",
                    code="ambiguous_track",
                    parameter="track",
                )
            audio = AudioBuffer(_stack_tracks(tracks), name)
            audio.start_time = min(track.audio.start_time for track in tracks)
            audio.is_8bit = all(track.audio.is_8bit for track in tracks)
            notes.append(f"audio tracks {numbers} differ, and were mixed; use --track N for one alone")
    audio.notes = (
        *notes,
        *(f"track {track.number}: {note}" for track in tracks for note in track.audio.notes),
    )
    audio.track_count = len(streams)
    return audio


def _format_numbers(numbers: Iterable[int]) -> str:
    *others, last = map(str, numbers)
    return f"{', '.join(others)} and {last}"


def _are_alternatives(streams: Sequence[av.AudioStream]) -> bool:
    languages = {stream.language for stream in streams} - {None, "und", "unk"}
    return len(languages) > 1 or any(stream.disposition & _ALTERNATIVE for stream in streams)


def _decode_tracks(
    media_file: MediaFile, streams: Sequence[av.AudioStream], channel: int | None
) -> tuple[list[_Track], list[str]]:
    """Return the decodable tracks, the default one first, and a note for each of the others."""
    tracks, errors = [], {}
    for index in sorted(range(len(streams)), key=lambda i: not streams[i].disposition & Disposition.default):
        with media_file.open_container() as container:
            decoder = TrackDecoder(media_file, container, index)
            try:
                tracks.append(_Track(index + 1, decoder.decode_audio(channel, 1 / len(streams))))
            except DercastError as error:
                if decoder.has_decoded_frames:  # It may contain a speaker, so it cannot be skipped.
                    detail = f"in audio track {index + 1} of {len(streams)}; pass `track` to use another"
                    raise error.with_message(f"{error} ({detail})") from error
                errors[index + 1] = error
    if not tracks:
        raise next(iter(errors.values()))
    return tracks, [f"audio track {number} cannot be decoded, and was skipped" for number in errors]


def _select_distinct_tracks(tracks: Sequence[_Track]) -> list[_Track]:
    """Drop silent tracks and duplicates, and align the tracks that share a source, to avoid an echo."""
    sample_count = max(track.audio.sample_count for track in tracks)
    levels = np.array([_compute_levels(track, sample_count) for track in tracks])
    selected: dict[int, _Track] = {}
    for index in np.flatnonzero(find_active_channels(levels)).tolist():
        track = tracks[index]
        for other_index, other in selected.items():
            if (delay := _estimate_delay(track, other, levels[index])) is not None:
                track = track._replace(delay=delay)
                levels[index] = _compute_levels(track, sample_count)
                if _has_same_envelope(levels[index], levels[other_index]):
                    break
        else:
            selected[index] = track
    return list(selected.values())


def _compute_levels(track: _Track, sample_count: int) -> FloatArray:
    """Return the (frames,) level in dB of a track that is zero-padded to `sample_count`."""
    blocks = (track.read(start)[None] for start in range(0, sample_count, _BLOCK_SAMPLES))
    powers = np.hstack([compute_frame_powers(block, LEVEL_FRAME_SAMPLES)[0] for block in blocks])
    return power_to_db(powers[: -(-sample_count // LEVEL_FRAME_SAMPLES)])


def _estimate_delay(track: _Track, other: _Track, levels: FloatArray) -> int | None:
    """Return the `delay` that aligns `track` with `other` in its loudest block, or `None` if they differ."""
    frames_per_block = _BLOCK_SAMPLES // LEVEL_FRAME_SAMPLES
    energies = np.add.reduceat(10 ** (levels / 10), np.arange(0, len(levels), frames_per_block))
    start = int(energies.argmax()) * _BLOCK_SAMPLES
    samples, other_samples = track.read(start), other.read(start)
    fft_size = 1 << (_BLOCK_SAMPLES + _MAX_DELAY_SAMPLES).bit_length()
    spectrum = np.fft.rfft(samples, fft_size) * np.fft.rfft(other_samples, fft_size).conj()
    lags = np.arange(-_MAX_DELAY_SAMPLES, _MAX_DELAY_SAMPLES + 1)
    correlation = np.abs(np.fft.irfft(spectrum)[lags])
    if correlation.max() <= _MIN_CORRELATION * np.linalg.norm(samples) * np.linalg.norm(other_samples):
        return None
    return track.delay + int(lags[correlation.argmax()])


def _has_same_envelope(levels: FloatArray, other_levels: FloatArray) -> bool:
    """Whether two aligned tracks differ only by a gain wherever either is loud, apart from a few frames."""
    differences = (levels - other_levels)[find_loud_frames(levels) | find_loud_frames(other_levels)]
    if not len(differences):
        return True
    return bool(
        np.count_nonzero(abs(differences - np.median(differences)) > _MAX_DUPLICATE_DEVIATION_DB) <= 3
    )


def _stack_tracks(tracks: Sequence[_Track]) -> Iterator[Samples]:
    sample_count = max(track.audio.sample_count - track.delay for track in tracks)
    for start in range(0, sample_count, _BLOCK_SAMPLES):
        yield np.stack([track.read(start) for track in tracks])[:, : sample_count - start]
