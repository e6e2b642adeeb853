"""`Estimator`: a loaded error model with its pretrained models."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from dercast.analysis import AudioAnalysis
from dercast.audio import AudioSource, Track, load_audio
from dercast.core.embeddings import Embeddings
from dercast.core.errors import DercastError
from dercast.core.intervals import Segments
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.diarization import Diarization
from dercast.error_models.base import PAPER_FEATURES, ErrorModel, Prediction, build_protocol_fields
from dercast.error_models.registry import load_model
from dercast.error_models.training_overlap import TRAINING_OVERLAP_NOTE, is_training_audio
from dercast.estimation.advice import compute_advice, compute_muted_advice
from dercast.estimation.advice_rules import validate_causes
from dercast.estimation.checks import check_alignment, list_input_notes
from dercast.estimation.faults import find_faults
from dercast.estimation.results import Estimate, TurnWithRisk
from dercast.features.inputs import EstimationInput
from dercast.features.paper import extract_paper_features
from dercast.features.speech_activity import compute_speech_duration
from dercast.features.turn_statistics import extract_scored_speech
from dercast.pretrained import InferenceRuntime
from dercast.utils.threads import limit_blas_threads
from dercast.version import __version__

_MIN_SPEECH_SECONDS = 0.25
_NO_SPEECH = "no speech was detected, only silence, noise or music, so DER is undefined"
_NO_SPEECH_IN_UEM = "no speech was detected in the UEM's intervals, so DER is undefined; check its times"
_EMPTY_HYPOTHESIS = "the hypothesis has no speech; pass the audio to check whether that is correct"


class Estimator:
    """Estimates any number of hypotheses, from any number of threads.

    Args:
        model: `default`, `paper`, `turns-only`, or the path of a model file.
        networks: The directory of the pretrained models, or a runtime that has loaded them.
        device: `cpu` or `cuda`.
        threads: The number of inference threads; by default, one for each usable core.
        expect: Causes of advice that are normal for these recordings, and are not reported.
        full_dnsmos: Whether DNSMOS scores every window instead of a sample.
        features: Whether to report the paper's features when the model does not use them.
        collar: Seconds on each side of a reference boundary that the predicted DER does not score. With
            neither this nor `skip_overlap`, the model predicts the protocol that it was trained for.
        skip_overlap: Whether the predicted DER leaves out the reference's overlapped speech.
    """

    def __init__(
        self,
        model: StrPath = "default",
        *,
        networks: InferenceRuntime | StrPath | None = None,
        device: str = "cpu",
        threads: int | None = None,
        expect: Collection[str] = (),
        full_dnsmos: bool = False,
        features: bool = True,
        collar: float | None = None,
        skip_overlap: bool = False,
    ) -> None:
        self._expect = validate_causes(expect)
        self._model_name = model
        self._full_dnsmos = full_dnsmos
        is_default = collar is None and not skip_overlap
        self._protocol = None if is_default else build_protocol_fields(collar or 0.0, skip_overlap)
        self.model = load_model(model, self._protocol)
        self._reports_features = features or self.model.file.kind != "frames"
        self.networks = (
            networks
            if isinstance(networks, InferenceRuntime)
            else InferenceRuntime(networks, device, threads)
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the same input could give another result. Saved results depend on its spelling."""
        turns_label = load_model("turns-only").file.label if self._model_name == "default" else ""
        options = [f"full_dnsmos={self._full_dnsmos}", *([] if self._reports_features else ["no features"])]
        if self._protocol not in (None, self.model.file.protocol):
            options.append(str(self._protocol))
        return " ".join([__version__, self.model.file.label, turns_label, *sorted(self._expect), *options])

    @cached_property
    def _turns_model(self) -> ErrorModel:
        """The model for a hypothesis without audio."""
        model = load_model("turns-only", self._protocol) if self._model_name == "default" else self.model
        if model.requires_audio:
            raise DercastError(
                f"{self._model_name}: this model requires the audio; pass it, or omit `model`",
                code="invalid_parameter",
                parameter="model",
                value=str(self._model_name),
            )
        return model

    def analyse(
        self,
        audio: AudioSource,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        track: Track | None = None,
    ) -> AudioAnalysis:
        """Decode `audio`. The pretrained models run on first use, once for all of its hypotheses."""
        buffer = load_audio(audio, sample_rate=sample_rate, channel=channel, track=track)
        return AudioAnalysis(buffer, self.networks)

    def check_suggests_speakers(self) -> None:
        """Raise unless the model's estimates have a `suggested_speaker`."""
        if not getattr(self.model, "suggests_speakers", False):
            raise DercastError(
                f"{self._model_name}: this model does not suggest speakers; omit `model`, "
                "or train one from the current default model",
                code="invalid_parameter",
                parameter="model",
                value=str(self._model_name),
            )

    def has_speech(self, analysis: AudioAnalysis, uem: Segments | None = None) -> bool:
        """Return whether enough speech is detected inside `uem` for DER to be defined."""
        scored_intervals = EstimationInput(analysis, Turns(), uem).scored_intervals
        return compute_speech_duration(analysis, scored_intervals).speech >= _MIN_SPEECH_SECONDS

    @limit_blas_threads()
    def judge(
        self,
        analysis: AudioAnalysis | None,
        turns: Turns | Diarization,
        *,
        id: str,
        hypothesis: str,
        uem: Segments | None = None,
        embeddings: Embeddings | None = None,
        hypothesis_id: str | None = None,
    ) -> Estimate:
        """Estimate the error of one hypothesis.

        Args:
            analysis: The result of `analyse`, or `None` to estimate from the turns alone.
            turns: The hypothesis.
            id: The recording's id.
            hypothesis: The hypothesis's name in the result.
            uem: (count, 2) the intervals to score, in seconds; by default, the whole recording.
            embeddings: The speaker embeddings of the system that produced `turns`.
            hypothesis_id: The recording id in the hypothesis's file, if it differs from `id`.

        Raises:
            DercastError: The hypothesis belongs to another recording, or the audio is too degraded by
                8-bit quantization for an estimate.
        """
        analysis = analysis if self.model.requires_audio else None
        model = self.model if analysis else self._turns_model
        inputs = EstimationInput.from_hypothesis(analysis, turns, uem, embeddings)
        inputs = replace(inputs, full_dnsmos=self._full_dnsmos)
        other_id = None if hypothesis_id == id else hypothesis_id
        notes = [*(analysis.audio.notes if analysis else ()), *turns.notes, *inputs.turns.notes]
        if other_id is not None:
            notes.append(f"the ids differ: the hypothesis for {other_id!r} was paired with the audio {id!r}")
        if analysis and is_training_audio(model.file, analysis):
            notes.append(TRAINING_OVERLAP_NOTE)
        estimate = Estimate(
            id,
            hypothesis,
            "no-speech",
            analysis.duration if analysis else None,
            model=model.file.label,
            protocol=dict(self._protocol or model.file.protocol),
            notes=tuple(dict.fromkeys(notes)),
        )
        if analysis:
            return self._estimate_with_audio(estimate, inputs, hypothesis, other_id)
        if not extract_scored_speech(inputs.turns, uem):
            return replace(estimate, message=_EMPTY_HYPOTHESIS)
        return _add_prediction(estimate, model.predict(inputs), inputs.turns)

    def _estimate_with_audio(
        self, estimate: Estimate, inputs: EstimationInput, name: str, other_id: str | None
    ) -> Estimate:
        analysis, scored_intervals = inputs.analysis, inputs.scored_intervals
        analysis.audio.check_quantization()
        analysis.prefetch(silero=True, robust_silero=True, webrtc=self._reports_features)
        offset = check_alignment(inputs, name, other_id)
        speech_seconds = compute_speech_duration(analysis, scored_intervals).speech
        if speech_seconds < _MIN_SPEECH_SECONDS:
            advice = compute_muted_advice(analysis.audio, scored_intervals, self._expect)
            reason = _NO_SPEECH if inputs.uem is None else _NO_SPEECH_IN_UEM
            message = ". ".join([reason, *(item.message for item in advice)])
            return replace(estimate, message=message, advice=advice or None)
        prediction = self.model.predict(inputs)
        if self._reports_features and not prediction.features:
            # These features are only reported, so DNSMOS, which is costly, scores one or two windows.
            window_count = None if self._full_dnsmos else 1 + (analysis.duration > 300)
            prediction = replace(
                prediction, features=extract_paper_features(inputs, dnsmos_windows=window_count)
            )
        estimate = replace(
            estimate,
            offset=offset,
            advice=compute_advice(analysis, scored_intervals, self._expect),
            notes=(*estimate.notes, *list_input_notes(inputs, speech_seconds, offset)),
        )
        return _add_prediction(estimate, prediction, inputs.turns)


def _add_prediction(estimate: Estimate, prediction: Prediction, turns: Turns) -> Estimate:
    miss, false_alarm, confusion = prediction.components or (None, None, None)
    turns_with_risks = None
    if prediction.turn_risks is not None:
        suggestions = prediction.suggestions or (None,) * len(turns)
        turns_with_risks = tuple(
            TurnWithRisk(turn.start, turn.end, turn.speaker, risk, turn.text, *(suggestion or ()))
            for turn, risk, suggestion in zip(turns, prediction.turn_risks, suggestions, strict=True)
        )
    faults = None
    if prediction.suggestions is not None or estimate.offset is not None:
        faults = find_faults(turns_with_risks or (), prediction.speaker_changes, estimate.offset)
    return replace(
        estimate,
        status="ok",
        faults=faults,
        total=prediction.total,
        der=prediction.der,
        interval=prediction.interval,
        miss=miss,
        false_alarm=false_alarm,
        confusion=confusion,
        regions=prediction.regions,
        frame_errors=prediction.frame_errors,
        turns=turns_with_risks,
        features=dict.fromkeys(PAPER_FEATURES) | dict(prediction.features),
        notes=(*estimate.notes, *prediction.notes),
    )
