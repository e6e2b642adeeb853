"""The inference that `correct` runs on one recording. Jobs and tasks are picklable, for worker processes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from dercast.audio import AudioOptions
from dercast.core.turns import Turns
from dercast.correction.edits import Shift, apply_edits
from dercast.correction.reassignment import Part, reassign_speakers
from dercast.datasets.recordings import Recording
from dercast.estimation.results import Estimate
from dercast.execution.estimation_job import ModelOptions
from dercast.formats import fit_to_audio
from dercast.pretrained import InferenceRuntime


class CorrectionTask(NamedTuple):
    recording: Recording
    turns: Turns
    hypothesis_name: str
    differing_id: str | None


class Reassignment(NamedTuple):
    """The first estimate and the corrected parts of the turns, after `offset` seconds were added to them."""

    estimate: Estimate
    offset: float
    parts: list[Part]


@dataclass(frozen=True)
class CorrectionJob:
    model_options: ModelOptions
    audio_options: AudioOptions
    min_probability: float | None

    def __call__(self, task: CorrectionTask, runtime: InferenceRuntime) -> Reassignment:
        estimator = self.model_options.load_estimator(runtime)
        assert task.recording.audio is not None
        analysis = estimator.analyse(task.recording.audio, **vars(self.audio_options))
        estimate_turns = partial(
            estimator.judge,
            analysis,
            id=task.recording.id,
            hypothesis=task.hypothesis_name,
            hypothesis_id=task.differing_id,
        )
        turns = fit_to_audio(task.turns, analysis.duration)
        estimate = estimate_turns(turns)
        if offset := round(estimate.offset or 0.0, 2):
            # Suggestions for misaligned turns describe other speech, so they are computed again.
            estimate = estimate_turns(
                replace(apply_edits(turns, [Shift(offset)]).to_turns(), notes=turns.notes)
            )
        return Reassignment(
            estimate, offset, reassign_speakers(estimate, estimate_turns, self.min_probability)
        )
