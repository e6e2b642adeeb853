import numpy as np
import pytest
from sklearn.svm import SVR

from dercast.error_models.paper import GENERAL_REGRESSOR, Svr
from dercast.error_models.registry import load_model
from dercast.scoring import Protocol, Score
from dercast.training import paper
from dercast.training.paper_examples import PaperExample


def build_examples(features, ders, group_size=1):
    common = {"hypothesis": "h", "duration": 60, "missing": 0, "encoder": "ge2e", "target": GENERAL_REGRESSOR}
    return [
        PaperExample(
            f"r{index}",
            f"g{index // group_size}",
            score=Score(1, der),
            features={GENERAL_REGRESSOR: list(row)},
            **common,
        )
        for index, (row, der) in enumerate(zip(features, ders, strict=True))
    ]


@pytest.fixture(autouse=True)
def reduce_grid(monkeypatch):
    monkeypatch.setattr(paper, "PARAMETER_GRID", {"C": [0.001, 3.0], "gamma": [3.0, 0.1], "epsilon": [0.02]})


def test_saved_regressor_matches_scikit_learn_and_imputes_worst_values(tmp_path):
    features = np.random.default_rng(0).uniform(size=(60, 4)) * [1, 5, 3, 0.5]
    ders = 0.1 + features[:, 2] / 4
    paper.train_paper_model(build_examples(features, ders), Protocol(0.25, True), "m").save(
        tmp_path / "m.dercast"
    )
    file = load_model(tmp_path / "m.dercast").file
    assert file.protocol == {"collar": 0.25, "overlap": "skipped"}
    assert file.settings["regressors"][GENERAL_REGRESSOR].items() >= {"C": 3.0, "gamma": 0.1}.items()
    svr, inputs = (
        Svr.from_arrays(file.arrays, GENERAL_REGRESSOR),
        (features - features.mean(axis=0)) / features.std(axis=0),
    )
    assert svr.predict(features) == pytest.approx(
        SVR(C=3, gamma=0.1, epsilon=0.02).fit(inputs, ders).predict(inputs)
    )
    undefined, worst = [0.5, 2, np.nan, np.nan], [0.5, 2, features[:, 2].max(), features[:, 3].min()]
    assert svr.predict(np.array([undefined])) == svr.predict(np.array([worst]))


def test_cross_validation_does_not_leak_within_a_group():
    rng = np.random.default_rng(1)
    features, ders = (np.repeat(rng.uniform(size=shape), 3, axis=0) for shape in ((40, 4), 40))
    grouped, ungrouped = (paper.predict_out_of_fold(build_examples(features, ders, size)) for size in (3, 1))
    assert np.corrcoef(grouped, ders)[0, 1] < 0.4 < 0.8 < np.corrcoef(ungrouped, ders)[0, 1]


def test_format1_cache_record_of_user_embeddings_is_migrated():
    record = {"id": "r", "group": "r", "hypothesis": "h", "duration": 6.0, "missing": 0.0, "encoder": "mine"}
    record |= {"target": "own", "features": {"general": [1, 2, 3, 4], "own": [1, 2, 5, 6]}}
    score = {
        "total": 4.0,
        "miss": 1.0,
        "false_alarm": 0.0,
        "confusion": 1.0,
        "speakers": 0,
        "jaccard_error": 0.0,
    }
    example = PaperExample.from_dict(record | {"score": score})
    assert (example.target, example.features[example.target], example.der) == (
        "user_embeddings",
        [1, 2, 5, 6],
        0.5,
    )
