"""The paper's four features. Each is `None` where it is undefined."""

import numpy as np

from dercast.audio import SAMPLE_RATE
from dercast.core.intervals import as_segments, compute_total_duration, intersect_intervals
from dercast.core.types import FloatArray
from dercast.features.inputs import EstimationInput
from dercast.features.separation import compute_separation
from dercast.pretrained.dnsmos import OVERALL, DnsmosWindow, list_dnsmos_windows

__all__ = ["compute_dnsmos", "compute_separation", "compute_vad_difference_rate", "extract_paper_features"]


def extract_paper_features(inputs: EstimationInput, *, dnsmos_windows: int | None) -> dict[str, float | None]:
    """`dnsmos_windows` is the maximum number of windows that DNSMOS scores; `None` scores all."""
    davies_bouldin, silhouette = compute_separation(inputs)
    return {
        "vad_difference_rate": compute_vad_difference_rate(inputs),
        "dnsmos": compute_dnsmos(inputs, dnsmos_windows),
        "davies_bouldin": davies_bouldin,
        "silhouette": silhouette,
    }


def compute_vad_difference_rate(inputs: EstimationInput) -> float | None:
    """Return the signed (WebRTC - Silero) / Silero, of the speech durations that the two VADs detect."""
    webrtc_seconds, silero_seconds = (
        compute_total_duration(intersect_intervals(segments, inputs.scored_intervals))
        for segments in (inputs.analysis.webrtc_speech_segments, inputs.analysis.silero_speech_segments)
    )
    return (webrtc_seconds - silero_seconds) / silero_seconds if silero_seconds else None


def compute_dnsmos(inputs: EstimationInput, max_window_count: int | None) -> float | None:
    """Return the duration-weighted mean of DNSMOS's overall score over the hypothesis's segments."""
    windows, weights = _list_segment_windows(inputs)
    if not windows or max_window_count == 0:
        return None
    if max_window_count is not None and max_window_count < len(windows):
        # Systematic sampling with probability proportional to weight.
        points = (np.arange(max_window_count) + 0.5) / max_window_count * weights.sum()
        windows = [windows[index] for index in np.searchsorted(np.cumsum(weights), points)]
        weights = np.ones(max_window_count)
    return float(np.average(inputs.analysis.get_dnsmos_scores(windows)[:, OVERALL], weights=weights))


def _list_segment_windows(inputs: EstimationInput) -> tuple[list[DnsmosWindow], FloatArray]:
    """Return every window of every segment, weighted by an equal part of the segment's sample count."""
    segments = np.rint(np.vstack([as_segments([]), *inputs.speech]) * SAMPLE_RATE).astype(np.int64).tolist()
    windows: list[DnsmosWindow] = []
    weights: list[float] = []
    # Short segments score much lower, so sorting by duration minimizes the variance of a systematic sample.
    for sample_count, start in sorted((stop - start, start) for start, stop in segments):
        segment_windows = list_dnsmos_windows(start, start + sample_count)
        windows += segment_windows
        weights += [sample_count / len(segment_windows) for _ in segment_windows]
    return windows, np.array(weights)
