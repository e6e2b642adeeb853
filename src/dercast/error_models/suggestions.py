"""Speaker suggestions: for each risky turn, the label that it should have."""

from itertools import count

import numpy as np

from dercast.core.mlp import Mlp, compute_sigmoid
from dercast.error_models.base import Suggestion
from dercast.features.turn_candidates import TurnCandidates

MIN_CANDIDATE_RISK = 0.15
"""No candidates are scored for a turn with a lower risk."""

# A turn that is probably incorrect always gets its best candidate; any other needs this probability.
_MIN_PROBABILITY = 0.25
_LIKELY_INCORRECT_RISK = 0.5


def suggest_speakers(
    candidates: TurnCandidates,
    scorer: Mlp,
    risks: tuple[float | None, ...],
    labels: list[str],
    used_labels: set[str],
) -> tuple[Suggestion | None, ...]:
    """Return a suggestion or None for each input turn.

    Args:
        labels: The hypothesis's labels, in the order of `EstimationInput.speech`.
        used_labels: Labels that a new speaker must not get.
    """
    probabilities = compute_sigmoid(scorer.compute_logits(candidates.features)[:, 0])
    unused_labels = (label for number in count(1) if (label := f"new_speaker_{number}") not in used_labels)
    names: dict[int, str] = dict(enumerate(labels))
    suggestions: list[Suggestion | None] = [None] * len(risks)
    order = np.lexsort((-probabilities, candidates.turn_indices))
    for row in order[np.unique(candidates.turn_indices[order], return_index=True)[1]]:
        turn, speaker = int(candidates.turn_indices[row]), int(candidates.speaker_indices[row])
        risk = risks[turn] or 0.0
        if risk > _LIKELY_INCORRECT_RISK or probabilities[row] >= _MIN_PROBABILITY:
            if speaker not in names:
                names[speaker] = next(unused_labels)
            suggestions[turn] = Suggestion(names[speaker], round(min(float(probabilities[row]), risk), 4))
    return tuple(suggestions)
