import numpy as np

from dercast.evaluation.folds import split_grouped_folds


def test_each_row_is_tested_once_and_groups_stay_together():
    groups = np.random.default_rng(0).integers(12, size=80).astype(str)
    folds = split_grouped_folds(groups.tolist())
    assert len(folds) == 5
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(80))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in folds)


def test_few_groups_give_one_fold_each():
    assert sorted(test.tolist() for _, test in split_grouped_folds(list("aabc"))) == [[0, 1], [2], [3]]
