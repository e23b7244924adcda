"""Scores of predictions. Those on confusion matrices take stacks of them too, which makes the bootstrap quick."""

from collections.abc import Sequence

import numpy as np

from erc_pipeline.core.results import Json

Confusion = np.ndarray  # (..., true class, predicted class)
RESAMPLES = 1000


def softmax(logits: np.ndarray) -> np.ndarray:
    """Importing SciPy's would take longer than a cached run."""
    shifted: np.ndarray = np.exp(logits - logits.max(-1, keepdims=True))
    return ratio(shifted, shifted.sum(-1, keepdims=True))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.asarray(top / np.where(bottom == 0, 1, bottom))


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> Confusion:
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def hits(confusion: Confusion) -> np.ndarray:
    return np.diagonal(confusion, axis1=-2, axis2=-1)


def class_f1(confusion: Confusion) -> np.ndarray:
    return ratio(2 * hits(confusion), confusion.sum(-1) + confusion.sum(-2))


def accuracy(confusion: Confusion) -> np.ndarray:
    return ratio(hits(confusion).sum(-1), confusion.sum((-2, -1)))


def weighted_f1(confusion: Confusion) -> np.ndarray:
    """Eq. 24."""
    return ratio((class_f1(confusion) * confusion.sum(-1)).sum(-1), confusion.sum((-2, -1)))


def macro_f1(confusion: Confusion) -> np.ndarray:
    """Over the classes that occur in the truth or in the predictions, as scikit-learn has it."""
    return ratio(class_f1(confusion).sum(-1), (confusion.sum(-1) + confusion.sum(-2) > 0).sum(-1))


def kappa(confusion: Confusion) -> np.ndarray:
    chance = ratio((confusion.sum(-1) * confusion.sum(-2)).sum(-1), confusion.sum((-2, -1)) ** 2)
    return ratio(accuracy(confusion) - chance, 1 - chance)


def log_loss(probabilities: np.ndarray, truth: np.ndarray) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-9)).mean())


def calibration_error(probabilities: np.ndarray, truth: np.ndarray, bins: int = 10) -> float:
    """The gap between confidence and accuracy, averaged over equal bins of confidence."""
    confidence = probabilities.max(1)
    gaps = (probabilities.argmax(1) == truth) - confidence
    return float(np.abs(np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), gaps)).sum() / len(truth))


def agreement_of_ratings(predicted: np.ndarray, truth: np.ndarray) -> Json:
    """Lin's concordance, which also counts a wrong mean or spread, and Pearson's correlation."""
    covariance = np.mean((predicted - predicted.mean()) * (truth - truth.mean()))
    apart = predicted.var() + truth.var() + (predicted.mean() - truth.mean()) ** 2
    return {
        "utterances": len(truth),
        "concordance": float(ratio(2 * covariance, apart)),
        "correlation": float(ratio(covariance, predicted.std() * truth.std())),
    }


def bootstrap(truth: np.ndarray, predicted: np.ndarray, dialogue: np.ndarray, classes: int) -> Confusion:
    """Confusion matrices of resampled dialogues. Utterances of one dialogue are not independent."""
    _, index = np.unique(dialogue, return_inverse=True)
    count = index.max() + 1
    each = np.zeros((count, classes, classes))
    np.add.at(each, (index, truth, predicted), 1)
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    return np.stack([np.tensordot(draw, each, 1) for draw in draws])


def summary(probabilities: np.ndarray, truth: np.ndarray, dialogue: np.ndarray, labels: Sequence[str]) -> Json:
    predicted = probabilities.argmax(1)
    confusion = confusion_matrix(truth, predicted, len(labels))
    resampled = bootstrap(truth, predicted, dialogue, len(labels))
    measures = {measure.__name__: measure for measure in (accuracy, weighted_f1, macro_f1, kappa)}
    columns = {
        "precision": ratio(hits(confusion), confusion.sum(0)),
        "recall": ratio(hits(confusion), confusion.sum(1)),
        "f1": class_f1(confusion),
        "support": confusion.sum(1),
    }
    several = len(np.unique(dialogue)) > 1  # one dialogue resamples only to itself
    return {name: float(measure(confusion)) for name, measure in measures.items()} | {
        "log_loss": log_loss(probabilities, truth),
        "calibration_error": calibration_error(probabilities, truth),
        "intervals": {n: np.percentile(m(resampled), [2.5, 97.5]).tolist() for n, m in measures.items() if several},
        "per_class": {label: {n: column[i].item() for n, column in columns.items()} for i, label in enumerate(labels)},
        "confusion": confusion.tolist(),
    }
