"""Each training example's weight and cross-validation fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.evaluation.folds import split_grouped_folds
from dercast.training.augmentation import HYPOTHESIS_WEIGHTS, REALISTIC_WEIGHTS
from dercast.training.examples import FrameExample, TrainingSet
from dercast.training.frame import NO_FOLD

SUPPLIED_WEIGHT = 2.0
"""Of a hypothesis from an external system; see `HYPOTHESIS_WEIGHTS` for the others."""

_MAX_WEIGHTED_SECONDS = 900


@dataclass(frozen=True)
class SamplingPlan:
    examples: Sequence[FrameExample]
    weights: FloatArray
    """(example_count,) each set's sum to its `weight`."""
    fold_indices: IntArray
    """(example_count,) the fold that holds out each example, or `NO_FOLD`."""
    is_typical: BoolArray
    """(example_count,) whether it is like the hypotheses that the model will meet."""
    corpora: list[str]
    """Each fold's corpus. If no set has a `corpus`, this is empty and the folds hold out groups."""

    @classmethod
    def from_examples(cls, training_sets: Sequence[TrainingSet], examples: Sequence[FrameExample]) -> Self:
        corpora = list(dict.fromkeys(one.corpus for one in training_sets if one.corpus))
        # A longer recording has more independent errors to learn from, but not in proportion.
        weights = np.sqrt([min(example.duration, _MAX_WEIGHTED_SECONDS) for example in examples])
        weights *= [
            HYPOTHESIS_WEIGHTS[one.hypothesis] if one.is_augmented else SUPPLIED_WEIGHT for one in examples
        ]
        is_typical = np.array(
            [not one.is_augmented or one.hypothesis in REALISTIC_WEIGHTS for one in examples]
        )
        fold_indices, names = (
            np.full(len(examples), NO_FOLD),
            np.array([example.dataset for example in examples]),
        )
        for one in training_sets:
            mask = names == one.name
            weights[mask] *= one.weight / (weights[mask].sum() or 1)
            is_typical[mask] &= one.calibrate
            fold_indices[mask] = corpora.index(one.corpus) if one.corpus else NO_FOLD
        if not corpora:
            for fold, (_, rows) in enumerate(split_grouped_folds([example.group for example in examples])):
                fold_indices[rows] = fold
            # The model is for the systems whose hypotheses the user supplied.
            is_supplied = np.array([not example.is_augmented for example in examples])
            is_typical = is_supplied if is_supplied.any() else is_typical
        return cls(examples, weights, fold_indices, is_typical, corpora)

    @property
    def held_out(self) -> Self:
        """The examples that some fold holds out."""
        return self.select_examples(self.fold_indices != NO_FOLD)

    def select_examples(self, mask: BoolArray) -> Self:
        arrays = {name: getattr(self, name)[mask] for name in ("weights", "fold_indices", "is_typical")}
        return replace(self, examples=list(compress(self.examples, mask)), **arrays)
