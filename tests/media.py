"""Media files for tests, written as other programs write them."""

import io
from fractions import Fraction

import av
import numpy as np


def _generate_dither(size):
    return np.random.default_rng(0).triangular(-1, 0, 1, size)


# The ways in which programs quantize to 8 bits.
QUANTIZERS_8_BIT = {
    "rounded": lambda samples: np.rint(128 * samples) / 128,
    "rounded down": lambda samples: np.floor(128 * samples) / 128,
    "dithered": lambda samples: np.rint(128 * samples + _generate_dither(samples.shape)) / 128,
}


class Pipe(io.BytesIO):
    """A stream that cannot seek, so that a writer cannot update the lengths in its header."""

    def seekable(self):
        return False


def encode_audio(
    samples, container="wav", codec="pcm_s16le", rate=16_000, *, streamed=False, options=None, **keywords
):
    """Return a file with 16 kHz `samples`, mono or (channels, samples).

    `video` adds that many seconds of video, `start` delays the audio stream, `gap` omits the packets
    between two times, `before` transforms the samples first, and `tags` are written as metadata. Other
    keywords are the encoder's options.
    """
    video, start, gap = keywords.pop("video", 0), keywords.pop("start", 0), keywords.pop("gap", (0, 0))
    frame = _build_frame(keywords.pop("before", np.asarray)(samples), start)
    file = Pipe() if streamed else io.BytesIO()
    with av.open(file, "w", container, container_options=options) as output:
        output.metadata.update(keywords.pop("tags", {}))
        audio_stream = output.add_stream(codec, rate, keywords, layout=frame.layout.name)
        if video:
            video_stream = output.add_stream(
                "libvpx" if container == "webm" else "mpeg4", 2, width=32, height=32
            )
            for index in range(2 * video):
                video_frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
                video_frame.pts = index
                output.mux(video_stream.encode(video_frame))
            output.mux(video_stream.encode(None))
        for packet in audio_stream.encode(frame) + audio_stream.encode(None):
            if not (packet.size and gap[0] < packet.pts * packet.time_base < gap[1]):
                output.mux(packet)
    return file.getvalue()


def read_all_samples(audio):
    return audio.read(0, audio.sample_count)


def encode_tracks(tracks, container="matroska"):
    """Return a file with several audio tracks.

    Each track is a dict with 16 kHz `samples`, and optionally `codec`, `start` (seconds), `language`,
    `disposition` and `corrupt_after`, the time from which its packets are replaced by invalid bytes.
    """
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        frames = [_build_frame(track["samples"], track.get("start", 0)) for track in tracks]
        streams = [
            # FFmpeg's AAC encoder can hang on digital silence at 16 kHz.
            output.add_stream(codec, 48_000 if codec == "aac" else 16_000, layout=frame.layout.name)
            for codec, frame in zip((track.get("codec", "flac") for track in tracks), frames, strict=True)
        ]
        for track, stream in zip(tracks, streams, strict=True):
            stream.metadata["language"] = track.get("language", "und")
            stream.disposition = av.stream.Disposition(track.get("disposition", 0))
        for track, stream, frame in zip(tracks, streams, frames, strict=True):
            for packet in stream.encode(frame) + stream.encode(None):
                if packet.size and packet.pts * packet.time_base >= track.get("corrupt_after", np.inf):
                    packet.update(b"\xff" * packet.size)
                output.mux(packet)
    return file.getvalue()


def _build_frame(samples, start):
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1", 16: "hexadecagonal"}[len(samples)]
    frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).copy(), "flt", layout)
    frame.sample_rate, frame.time_base, frame.pts = 16_000, Fraction(1, 16_000), round(start * 16_000)
    return frame
