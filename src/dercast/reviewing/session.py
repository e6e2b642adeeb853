"""A review in progress."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from dercast.core.errors import DercastError
from dercast.core.types import FloatArray
from dercast.correction.edits import Edit, apply_edits
from dercast.estimation.results import Estimate
from dercast.reviewing.ranking import Ranker, Ranking, estimate_remaining_confusion
from dercast.reviewing.store import ReviewStore
from dercast.reviewing.transcript import Decision, Transcript
from dercast.utils.threads import limit_blas_threads


@dataclass(frozen=True)
class ReviewState:
    revision: int
    """Increases with each change, including an undo."""
    decisions: Sequence[Decision]
    ranking: Ranking
    confusion: float
    """The estimated confusion rate that remains."""


class ReviewSession:
    """Applies and saves decisions, from any thread. `estimate` is that of the unedited turns."""

    def __init__(
        self,
        store: ReviewStore,
        decisions: Sequence[Decision],
        estimate: Estimate,
        frame_embeddings: FloatArray,
    ) -> None:
        self.store, self.estimate = store, estimate
        self.ranker = Ranker(estimate, frame_embeddings)
        self._lock = threading.Lock()
        self._initial_ranking = self._rank([])
        self.state = self._build_state(0, decisions)

    def add_edit(self, edit: Edit, revision: int) -> ReviewState:
        """Apply and save `edit`, if `revision` is the current one."""
        with self._lock:
            return self._commit([*self.state.decisions, [edit]], revision)

    def accept_confident(self, revision: int) -> ReviewState:
        """Apply every confident suggestion, as one decision."""
        with self._lock:
            edits = self.state.ranking.list_confident_edits()
            return self._commit([*self.state.decisions, edits] if edits else self.state.decisions, revision)

    def undo_decision(self, revision: int) -> ReviewState:
        with self._lock:
            return self._commit(self.state.decisions[:-1], revision)

    def _commit(self, decisions: Sequence[Decision], revision: int) -> ReviewState:
        if revision != self.state.revision:
            message = "another tab changed this review, so the last decision was not applied"
            raise DercastError(message, code="stale_revision")
        state = self._build_state(revision + 1, decisions)
        # A format may reject a new label, which the reviewer should learn at once.
        is_undo = len(decisions) < len(self.state.decisions)
        adds_label = not is_undo and not set(state.ranking.labels) <= set(self.state.ranking.labels)
        self.store.save_decisions(decisions, may_defer=not adds_label)
        self.state = state
        return state

    def _build_state(self, revision: int, decisions: Sequence[Decision]) -> ReviewState:
        ranking = self._rank(decisions)
        confusion = estimate_remaining_confusion(self.estimate, self._initial_ranking, ranking)
        return ReviewState(revision, decisions, ranking, confusion)

    @limit_blas_threads()
    def _rank(self, decisions: Sequence[Decision]) -> Ranking:
        source, edits = self.store.source, list(chain.from_iterable(decisions))
        revision = apply_edits(source.turns, edits, source.words)
        return self.ranker.rank(Transcript.from_revision(revision, edits))
