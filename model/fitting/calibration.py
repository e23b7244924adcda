"""Make a model's probabilities honest, and its answers fair to rare classes."""

import numpy as np
from scipy.optimize import minimize_scalar

from erc_pipeline.model.metrics import log_loss, softmax, weighted_f1

ENOUGH_TO_CALIBRATE = 200  # development rows


def temperature_for(logits: np.ndarray, truth: np.ndarray) -> float:
    return float(minimize_scalar(lambda t: log_loss(softmax(logits / t), truth), bounds=(0.5, 4)).x)


def calibration(logits: np.ndarray, truth: np.ndarray, counts: np.ndarray) -> tuple[float, list[float]]:
    """A temperature for the least log loss, and class offsets for the best weighted F1, both from development rows.

    The offsets are one number times the log of the class counts, and the F1 is the one that the calibrated
    probabilities expect: seven free numbers, or F1 on the labels themselves, would fit the split's noise.
    `counts` are the training split's. It is the larger sample, so the rows are weighted to its mix of classes.
    """
    classes = logits.shape[1]
    if len(truth) < ENOUGH_TO_CALIBRATE:
        return 1.0, [0.0] * classes
    temperature = temperature_for(logits, truth)
    rarity = -np.log(counts + 1.0)
    rarity -= rarity.mean()
    weights = (counts / np.bincount(truth, minlength=classes).clip(1))[truth, None]
    likely = softmax(logits / temperature)
    for _ in range(20):  # a temperature does not mend a model that expects too much of some class
        likely = likely * (counts + 1.0) / likely.sum(0)
        likely *= weights / likely.sum(1, keepdims=True)

    def expected_f1(strength: float) -> float:
        return float(weighted_f1(likely.T @ np.eye(classes)[(logits / temperature + strength * rarity).argmax(1)]))

    return temperature, (max(np.linspace(0, 0.6, 25), key=expected_f1) * rarity).tolist()
