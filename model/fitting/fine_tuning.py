"""Adapt a trained model to a few labels: `logits = start + features @ correction`, with a ridge penalty.

Cross-validation chooses the penalty. A few dozen labels say less than the thousands behind the starting model, so
`clearly_better` decides whether it changes at all.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.stats import ttest_1samp

from erc_pipeline.core.records import Vectors
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.metrics import softmax, weighted_f1

PENALTIES = np.geomspace(30, 0.003, 9)
NO_CORRECTION = 1e6  # the penalty where none of those helps
FOLDS = 5
BLOCK = 10  # neighbouring rows are alike, so they are held out, and counted as evidence, together
SIGNIFICANCE = 0.01
MOSTLY_WRONG, MOSTLY_RIGHT = 1 / 3, 0.85  # accuracies
LEAST_GAIN = 0.03  # in log loss; class offsets give up about this much for F1, and undoing them is no gain


class Sample(NamedTuple):
    logits: np.ndarray  # the starting model's, calibrated: (rows, classes)
    features: np.ndarray  # (rows, dim)
    truth: np.ndarray
    weights: np.ndarray
    blocks: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(*(column[rows] for column in self))

    def losses(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(-self.weights * np.log(softmax(logits)[np.arange(len(logits)), self.truth] + 1e-12))

    def accuracy(self, logits: np.ndarray) -> float:
        return float(np.average(logits.argmax(1) == self.truth, weights=self.weights))

    def weighted_f1(self, logits: np.ndarray) -> float:
        identity = np.eye(logits.shape[1])
        return float(weighted_f1((self.weights * identity[self.truth].T) @ identity[logits.argmax(1)]))


def sample_of(conversations: Sequence[Conversation], answers: Sequence[Vectors], modalities: Collection[str]) -> Sample:
    """Every row that has a modality, labelled or not. Its features are those of `modalities`, then a 1."""
    parts, blocks = [], 0
    for conversation, answer in zip(conversations, answers, strict=True):
        rows = np.arange(len(conversation))[conversation.core]
        ones = np.ones(len(conversation))
        features = np.column_stack([*(conversation.features[name] for name in modalities), ones])
        block = blocks + np.arange(len(conversation)) // BLOCK
        parts.append(
            Sample(np.log(answer + 1e-9), features, conversation.labels, ones, block).take(
                rows[conversation.present[rows].any(1)]
            )
        )
        blocks = block[-1] + 1
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


def with_confirmed_rows(sample: Sample) -> Sample:
    """People label the lines that the model got wrong, and that alone would teach it to be wrong.

    So the unlabelled rows count as confirmed, by as much as restores the accuracy that the model expects of itself.
    """
    answer, confidence = sample.logits.argmax(1), softmax(sample.logits).max(1)
    known, expected = sample.truth != UNLABELLED, confidence.mean()
    lacking = (expected * known.sum() - (answer == sample.truth).sum()) / (1 - expected + 1e-6)
    weights = np.where(known, 1, confidence * np.clip(lacking / max(1, confidence[~known].sum()), 0, 1))
    return sample._replace(truth=np.where(known, sample.truth, answer), weights=weights)


def fit_correction(sample: Sample, penalty: float) -> np.ndarray:
    """(dim, classes), by multinomial logistic regression. scikit-learn's takes no starting logits."""
    scale = np.append(np.full(sample.features.shape[1] - 1, np.sqrt((sample.features**2).sum(1).mean())), 1)
    x, identity = sample.features / scale, np.eye(sample.logits.shape[1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = sample.logits + x @ flat.reshape(len(scale), -1)
        gradient = x.T @ (sample.weights[:, None] * (softmax(logits) - identity[sample.truth]))
        return sample.losses(logits).sum() + penalty / 2 * flat @ flat, gradient.ravel() + penalty * flat

    found = minimize(loss_and_gradient, np.zeros(len(scale) * len(identity)), jac=True, method="L-BFGS-B")
    return np.asarray(found.x.reshape(len(scale), -1) / scale[:, None])


def cross_validated(sample: Sample, penalties: np.ndarray = PENALTIES) -> tuple[float, np.ndarray]:
    """The best penalty, and its out-of-fold logits. Penalties are tried from the strongest, while the loss falls."""
    folds = np.unique(sample.blocks, return_inverse=True)[1] % FOLDS
    best = NO_CORRECTION, sample.logits
    for penalty in penalties if folds.any() else ():
        logits = sample.logits.astype(float)
        for held in (folds == fold for fold in np.unique(folds)):
            logits[held] += sample.features[held] @ fit_correction(sample.take(~held), penalty)
        if sample.losses(logits).sum() >= sample.losses(best[1]).sum():
            break
        best = penalty, logits
    return best


def clearly_better(sample: Sample, logits: np.ndarray) -> bool:
    """Than the sample's own logits: in log loss by a paired test over blocks, and with no lower weighted F1."""
    if len(np.unique(sample.truth)) < 2:
        return False  # it would learn to give that one label always
    if sample.accuracy(sample.logits) < MOSTLY_WRONG and sample.accuracy(logits) < MOSTLY_RIGHT:
        return False  # a list of the model's errors, and not another habit of labelling, which could be learnt
    blocks = np.unique(sample.blocks, return_inverse=True)[1]
    gains = np.bincount(blocks, sample.losses(sample.logits) - sample.losses(logits) - LEAST_GAIN * sample.weights)
    if len(gains) < FOLDS or gains.sum() <= 0 or sample.weighted_f1(logits) < sample.weighted_f1(sample.logits):
        return False
    return bool(ttest_1samp(gains, 0, alternative="greater").pvalue < SIGNIFICANCE)
