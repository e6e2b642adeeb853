"""The simulated faults that `advice.py` and `monitor.py` add to recordings."""

import numpy as np
from scipy import signal

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.simulation import effects
from dercast.simulation.sources import group_by_directory, load_samples

FAULTS = ("noise", "reverberation", "clipping", "narrowband", "low-level", "muted", "dropouts", "echo")
TELEPHONE_CORPORA = ("harper-valley", "harper-valley-stereo", "earnings21")
# The rooms with a reverberation time over 1.3 s at every measured position.
HALLS = {
    "test": ["aula_carolina", "StPatricksChurchPatrington", "UndergroundCarPark"],
    "train": [
        "EmptyApartmentBedroom",
        "FalklandPalaceRoyalTennisCourt",
        "LadyChapelStAlbansCathedral",
        "PurnodesRailroadTunnel",
        "SaintLawrenceChurchMolenbeekWersbeekBelgium",
        "SpokaneWomansClub",
        "SportsCentreUniversityOfYork",
        "StAndrewsChurch",
        "TerrysTypingRoom",
        "TyndallBruceMonument",
        "YorkMinster",
    ],
}


def load_channels(path):
    with load_audio(path) as audio:
        return read_channels(audio)


def read_channels(audio):
    return np.stack([audio.read_channel(i, 0, audio.sample_count) for i in range(audio.channel_count)])


def list_field_recordings(data):
    """Return the paths of conversations/field by corpus."""
    directories = sorted((data / "conversations/field").glob("*/audio"))
    return {directory.parent.name: sorted(directory.iterdir()) for directory in directories}


def sample_field_excerpts(data, count, seconds):
    """Yield the corpus and the middle `seconds` of `count` mono recordings, from each corpus in turn."""
    corpora = [item for item in list_field_recordings(data).items() if "stereo" not in item[0]]
    for index in range(count):
        corpus, paths = corpora[index % len(corpora)]
        shortest_paths = sorted(paths, key=lambda path: path.stat().st_size)[: len(paths) * 3 // 4]
        [samples] = load_channels(sorted(shortest_paths)[index // len(corpora) % len(shortest_paths)])
        start = max(len(samples) - seconds * SAMPLE_RATE, 0) // 2
        yield corpus, samples[start : start + seconds * SAMPLE_RATE]


class FaultSimulator:
    def __init__(self, data, split="test"):
        self._noises = group_by_directory(data / "noise" / split)
        self._halls = group_by_directory(data / "rooms" / name for name in HALLS[split])

    def apply_fault(self, speech, fault, rng):
        """Return mono `speech` with `fault`, within full scale. `muted` zeroes its last 60%."""
        samples = self._degrade(speech, fault, rng) if fault else speech
        return (samples / max(1, np.abs(samples).max())).astype(np.float32)

    def _degrade(self, speech, fault, rng):
        level = 20 * np.log10(effects.compute_rms(speech))
        match fault:
            case "noise":
                return effects.add_noise(speech, load_random_file(self._noises, rng), rng.uniform(0, 5))
            case "reverberation":
                response = load_random_file(self._halls, rng)
                return effects.normalize_level(effects.apply_reverberation(speech, response), level)
            case "clipping":  # 3 to 30% of the samples that are not near silence, then any gain.
                magnitudes = np.abs(speech)
                limit = np.quantile(
                    magnitudes[magnitudes > magnitudes.max() / 1000], 1 - 10 ** rng.uniform(-1.5, -0.5)
                )
                return np.clip(speech / limit, -1, 1) * rng.choice([1, rng.uniform(0.1, 1)])
            case "narrowband":
                kind = rng.choice(["low-pass", "band-pass", "8 kHz call"])
                if kind == "low-pass":
                    return signal.sosfilt(signal.butter(8, 3400, fs=SAMPLE_RATE, output="sos"), speech)
                call = effects.apply_telephone_band(speech)
                return call if kind == "band-pass" else effects.apply_codec(call, "mu-law")
            case "low-level":
                return effects.normalize_level(speech, -60)
            case "muted":
                return speech * (np.arange(len(speech)) < 0.4 * len(speech))
            case "dropouts":  # 10 to 30% of packets of 20 or 60 ms.
                packet_samples = rng.choice([320, 320, 960])
                is_received = rng.random(len(speech) // packet_samples + 1) > rng.uniform(0.1, 0.3)
                return speech * is_received.repeat(packet_samples)[: len(speech)]
            case "echo":  # 80 to 600 ms late, at -12 to -4 dB.
                delay = round(rng.uniform(0.08, 0.6) * SAMPLE_RATE)
                return speech + rng.uniform(0.25, 0.6) * np.pad(speech, (delay, 0))[: len(speech)]
        raise ValueError(fault)


def load_random_file(groups, rng):
    paths = list(groups.values())[rng.integers(len(groups))]
    return load_samples(paths[rng.integers(len(paths))])
