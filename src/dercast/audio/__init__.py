"""Load a media file, file object or array as 16 kHz audio. PyAV is imported only to decode."""

from dercast.audio.buffer import AudioBuffer
from dercast.audio.discovery import find_audio_files
from dercast.audio.limits import MAX_AUDIO_SECONDS, SAMPLE_RATE, Samples
from dercast.audio.loading import AudioOptions, AudioSource, Track, load_audio

__all__ = [
    "MAX_AUDIO_SECONDS",
    "SAMPLE_RATE",
    "AudioBuffer",
    "AudioOptions",
    "AudioSource",
    "Samples",
    "Track",
    "find_audio_files",
    "load_audio",
]
