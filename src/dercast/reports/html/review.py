"""The review editor's page, and the state that `assets/review_client.js` reads."""

from itertools import groupby
from string import Template
from typing import Any

import numpy as np

from dercast.correction.edits import serialize_edit
from dercast.reports.html.document import bundle_scripts, compute_csp_hash, read_asset
from dercast.reports.messages import MIN_AUDIBLE_SECONDS
from dercast.reviewing.ranking import CONFIDENT_PROBABILITY, Ranking
from dercast.reviewing.session import ReviewSession, ReviewState

SAMPLE_SECONDS = 4.0
_SAMPLE_COUNT = 3
_OFFSET_NOTE = "with this offset, each line plays other speech: run dercast correct, and review its output"


def render_editor() -> str:
    """Return the page, which contains nothing about the recording."""
    style, script = read_asset("page.css") + read_asset("review.css"), bundle_scripts("review.js")
    head = Template(read_asset("head.html")).substitute(
        style=style, style_hash=compute_csp_hash(style), script_hash=compute_csp_hash(script)
    )
    return f"{head}<script>{script}</script>\n</body>\n</html>\n"


def serialize_state(session: ReviewSession, state: ReviewState) -> dict[str, Any]:
    estimate, ranking = session.estimate, state.ranking
    assert estimate.der is not None and estimate.confusion is not None
    risks = ranking.risks.astype(float).round(3).tolist()
    merge = ranking.suggest_merge()
    notes = [*estimate.notes, estimate.offset and _OFFSET_NOTE, session.store.source.document.rewriter.note]
    return {
        "id": estimate.id,
        "output": session.store.output.path.name,
        "duration": estimate.duration,
        "notes": list(filter(None, notes)),
        "initial_confusion": estimate.confusion,
        "initial_der": estimate.der,
        "confusion": state.confusion,
        "der": estimate.der - estimate.confusion + state.confusion,
        "save_error": session.store.error and session.store.error.cli_message,
        "revision": state.revision,
        "last_edit": serialize_edit(state.decisions[-1][0]) if state.decisions else None,
        "confident_count": len(ranking.list_confident_edits()),
        "confident_probability": CONFIDENT_PROBABILITY,
        "lines": [
            (*line, risk, *suggestion)
            for line, risk, suggestion in zip(
                ranking.transcript.lines, risks, ranking.suggestions, strict=True
            )
        ],
        "queue": ranking.sort_lines(MIN_AUDIBLE_SECONDS).tolist(),
        "speakers": _describe_speakers(ranking),
        "changes": [(fault.turn_index, fault.start, fault.end) for fault in session.ranker.speaker_changes],
        "merge": merge and serialize_edit(merge),
    }


def _describe_speakers(ranking: Ranking) -> list[dict[str, Any]]:
    """Return each speaker's seconds and samples: the starts of long lines that are probably correct.

    A renamed speaker keeps its position, and so its key.
    """
    transcript, speakers = ranking.transcript, []
    scores = (1 - ranking.risks) ** 2 * np.sqrt(transcript.durations.clip(0, SAMPLE_SECONDS))
    order = np.lexsort((-scores, ranking.speaker_indices)).tolist()
    for speaker_index, group in groupby(order, ranking.speaker_indices.tolist().__getitem__):
        indices = list(group)
        segments = transcript.segments[indices[:_SAMPLE_COUNT]].tolist()
        speakers.append(
            {
                "label": ranking.labels[speaker_index],
                "seconds": float(transcript.durations[indices].sum()),
                "samples": [(start, min(end, start + SAMPLE_SECONDS)) for start, end in segments],
            }
        )
    return speakers
