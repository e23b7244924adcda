import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

from erc_pipeline.model.fitting.calibration import calibration
from erc_pipeline.model.metrics import calibration_error, summary
from erc_pipeline.model.reduction import fit_reduction


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, answers = rng.integers(4, size=300), rng.dirichlet([1, 1, 1, 1, 1e-6], 300)
    predicted = answers.argmax(1)
    found = summary(answers, truth, np.arange(300) // 10, "abcde")
    assert found["accuracy"] == pytest.approx(sklearn_metrics.accuracy_score(truth, predicted))
    assert found["weighted_f1"] == pytest.approx(sklearn_metrics.f1_score(truth, predicted, average="weighted"))
    assert found["macro_f1"] == pytest.approx(sklearn_metrics.f1_score(truth, predicted, average="macro"))
    assert found["kappa"] == pytest.approx(sklearn_metrics.cohen_kappa_score(truth, predicted))
    assert found["confusion"] == sklearn_metrics.confusion_matrix(truth, predicted, labels=range(5)).tolist()
    assert found["intervals"]["accuracy"][0] < found["accuracy"] < found["intervals"]["accuracy"][1]
    assert calibration_error(np.array([[0.9, 0.1]] * 4), np.array([0, 0, 1, 1])) == pytest.approx(0.4)


def test_calibration_finds_the_temperature_of_overconfident_scores():
    rng = np.random.default_rng(0)
    honest = rng.standard_normal((4000, 3))
    truth = (honest + rng.gumbel(size=honest.shape)).argmax(1)
    assert calibration(2.5 * honest, truth, np.bincount(truth))[0] == pytest.approx(2.5, rel=0.1)


def test_class_offsets_raise_the_weighted_f1_of_other_rows_when_classes_are_uneven():
    rng = np.random.default_rng(0)
    logits = 0.7 * rng.standard_normal((40_000, 4)) + np.log([0.6, 0.2, 0.1, 0.1])
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    temperature, offsets = calibration(logits[:1000], truth[:1000], np.bincount(truth))
    plain, shifted = (
        sklearn_metrics.f1_score(truth[1000:], (logits[1000:] / temperature + shift).argmax(1), average="weighted")
        for shift in (0, offsets)
    )
    assert shifted > plain + 0.005


def test_a_reduction_has_the_size_asked_for_even_from_few_rows():
    vectors = np.random.default_rng(0).standard_normal((5, 40), np.float32)
    vectors[:, 0] = 3
    reduced = fit_reduction(vectors, 10)(vectors)
    assert reduced.shape == (5, 10)
    assert np.linalg.matrix_rank(reduced, 1e-3) == 4
