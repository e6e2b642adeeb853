"""Scoring the sampled recordings: each reference against the turns that were saved with its estimates."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from dercast.auditing.population import compute_recording_key
from dercast.core.errors import DercastError
from dercast.core.intervals import Segments, as_segments, intersect_intervals
from dercast.core.turns import Turns
from dercast.datasets.matching import build_id_index, format_id_list
from dercast.estimation.aggregation import get_pooling_name
from dercast.estimation.result_file import SavedEstimate
from dercast.formats import fit_to_audio
from dercast.scoring import Protocol, Score, score_recording

_MAX_LISTED_IDS = 100
_MAX_OVERRUN_SECONDS = 1.0


def index_by_key[T](values: Mapping[str, T]) -> dict[int, T]:
    """Re-key `values` from ids to the keys of the recordings that those ids match."""
    return {
        compute_recording_key(key): values[source_id] for key, source_id in build_id_index(values).items()
    }


@dataclass
class SampleScorer:
    """Scores results as they stream past, and collects what prevents that. Mappings are by recording key.

    Attributes:
        uem: The regions to score, within those that a result saved.
        hypotheses: By name, the turns of results that saved none.
    """

    references: Mapping[int, Turns]
    hypotheses: Mapping[str, Mapping[int, Turns]]
    uem: Mapping[int, Segments] | None
    collar: float | None
    skip_overlap: bool | None
    ids: dict[int, str] = field(default_factory=dict)
    _estimates: dict[tuple[str | None, int], tuple[Turns, Segments | None]] = field(default_factory=dict)
    _fitted_references: dict[int, Turns] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)
    _ids_by_problem: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, estimate: SavedEstimate, key: int) -> None:
        """Keep the turns of a sampled recording's result."""
        if estimate.status == "error":
            return
        self.ids[key] = estimate.id
        if key not in self.references:
            self._ids_by_problem["reference"].add(estimate.id)
        elif key not in self._fitted_references or estimate.duration:
            self._fitted_references[key] = self._fit_turns(self.references[key], estimate, "reference")
        regions = None if estimate.uem is None else as_segments(estimate.uem)
        if self.uem is not None:
            if key not in self.uem:
                self._ids_by_problem["uem"].add(estimate.id)
            else:
                regions = self.uem[key] if regions is None else intersect_intervals(regions, self.uem[key])
        self._estimates[get_pooling_name(estimate), key] = self._get_turns(estimate, key), regions

    def build_protocol(self, predicted: Mapping[str, float | str]) -> Protocol:
        """Return the scoring protocol. An option that was not passed is as the estimates `predicted`."""
        collar = float(predicted.get("collar", 0.0)) if self.collar is None else self.collar
        skip_overlap = (
            predicted.get("overlap") == "skipped" if self.skip_overlap is None else self.skip_overlap
        )
        return Protocol(collar, skip_overlap, uem=any(uem is not None for _, uem in self._estimates.values()))

    def compute_scores(self, protocol: Protocol) -> dict[tuple[str | None, int], Score]:
        """Return the score for each hypothesis name and recording key, or raise if an input is missing."""
        messages = {
            "reference": "sampled recordings have no reference ({ids}), and omitting them would bias the "
            "result; label them (an empty file <id>.rttm states that a recording has no speech)",
            "turns": "the results have no turns for {ids}; pass the estimated files as `hypothesis`",
            "uem": "`uem` has no region for the sampled recordings {ids}; add them",
        }
        for problem, message in messages.items():
            if ids := self._ids_by_problem.get(problem):
                message = message.format(ids=format_id_list(ids, _MAX_LISTED_IDS))
                raise DercastError(message, code=f"missing_{problem}")
        return {
            (name, key): score_recording(
                self._fitted_references[key],
                turns,
                uem=uem,
                collar=protocol.collar,
                skip_overlap=protocol.skip_overlap,
            )
            for (name, key), (turns, uem) in self._estimates.items()
        }

    def list_notes(self) -> list[str]:
        notes = list(dict.fromkeys(self._notes))
        if not (ids := self._ids_by_problem.get("no-speech")):
            return notes
        return [
            *notes,
            f"The no-speech results of {format_id_list(ids)} have no saved turns, so their hypothesis was "
            "scored as empty. If it is not, pass --hypothesis.",
        ]

    def _fit_turns(self, turns: Turns, estimate: SavedEstimate, role: str) -> Turns:
        """Resolve the time unit by the audio's duration, and note what was changed or does not fit."""
        try:
            turns = fit_to_audio(turns, estimate.duration)
        except DercastError as error:
            raise error.with_message(f"the {role} of {estimate.id}: {error}") from None
        notes = list(turns.notes)
        if estimate.duration and turns.end > estimate.duration + _MAX_OVERRUN_SECONDS:
            notes.append(
                f"it ends at {turns.end:.1f} s, but the audio at {estimate.duration:.1f} s; "
                "check its time unit, and that it is of this recording"
            )
        self._notes += (f"The {role} of {estimate.id}: {note}." for note in notes)
        return turns

    def _get_turns(self, estimate: SavedEstimate, key: int) -> Turns:
        if (rows := estimate.turns if estimate.turns is not None else estimate.unrated_turns) is not None:
            return Turns.from_tuples((row[0], row[1], row[2]) for row in rows)
        if estimate.status == "no-hypothesis":
            return Turns()
        source = self.hypotheses.get(estimate.hypothesis or "")
        if source is None and estimate.hypothesis == estimate.id and len(self.hypotheses) == 1:
            [source] = self.hypotheses.values()
        if source is not None and key in source:
            return self._fit_turns(source[key], estimate, "hypothesis")
        if estimate.status == "ok":
            self._ids_by_problem["turns"].add(f"{estimate.id} (hypothesis {estimate.hypothesis})")
        elif source is None and estimate.duration is not None:
            self._ids_by_problem["no-speech"].add(estimate.id)
        return Turns()
