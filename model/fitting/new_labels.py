"""Another set of labels from a few hundred rows: logistic regression on a trained model's logits and vectors."""

from typing import NamedTuple

import numpy as np

from erc_pipeline.model.fitting.calibration import temperature_for
from erc_pipeline.model.fitting.fine_tuning import FOLDS, Sample, cross_validated, fit_correction

PENALTIES = np.geomspace(0.5, 0.03, 5)  # with few rows, a wider search follows their noise and drops rare labels
BALANCE = 0.5  # the share of the log prior that is taken away, so that rare labels are answered at all


class Relabelling(NamedTuple):
    """`logits = (old_logits @ mixing + features @ correction) / temperature + offsets`."""

    mixing: np.ndarray  # (old labels, new labels)
    correction: np.ndarray  # (dim, new labels)
    temperature: float
    offsets: np.ndarray
    out_of_fold: np.ndarray  # the sample's logits, each from a fit that did not see its row


def fit_relabelling(sample: Sample, same_meaning: np.ndarray) -> Relabelling:
    """`same_meaning` is (old labels, new labels). A label that the model knows starts from its own logit."""
    old, new = same_meaning.shape
    centring = np.eye(old) - 1 / old  # a softmax ignores the mean
    logits, vectors = sample.logits @ centring, sample.features[:, :-1]
    prior = np.log(np.bincount(sample.truth, minlength=new) + 1.0)
    prior -= prior.mean()
    # The few logits weigh as much in the penalty as all the vectors do.
    inputs = np.column_stack([logits, vectors])
    scale = np.concatenate([np.full(x.shape[1], max(1e-6, np.sqrt(x.var(0).sum()))) for x in (logits, vectors)])
    fitted = sample._replace(
        logits=logits @ same_meaning + prior,
        features=np.column_stack([(inputs - inputs.mean(0)) / scale, sample.features[:, -1]]),
        blocks=sample.blocks if len(np.unique(sample.blocks)) >= FOLDS else np.arange(len(inputs)),
    )
    penalty, out_of_fold = cross_validated(fitted, PENALTIES)
    found = fit_correction(fitted, penalty)
    weights = found[:-1] / scale[:, None]
    bias = found[-1] + prior - inputs.mean(0) @ weights
    balanced = out_of_fold - BALANCE * prior
    temperature = temperature_for(balanced, sample.truth)
    return Relabelling(
        mixing=centring @ (same_meaning + weights[:old]),
        correction=np.vstack([weights[old:], bias]),
        temperature=temperature,
        offsets=-BALANCE * prior / temperature,
        out_of_fold=balanced / temperature,
    )
