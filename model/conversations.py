"""Utterances with vectors, as the arrays that the model takes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from erc_pipeline.core.records import DIMENSIONS, MODALITIES, Utterance
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.reduction import Reduction, fit_reduction


def conversation_of(
    utterances: Sequence[Utterance], reductions: Mapping[str, Reduction], classes: Mapping[str, int] | None = None
) -> Conversation:
    present = np.array([[name in row.vectors and name in reductions for name in MODALITIES] for row in utterances])
    present = present.reshape(-1, 3).astype(bool)
    features = {}
    for name, reduction in reductions.items():
        features[name] = np.zeros((len(utterances), reduction.size), np.float32)
        if vectors := [row.vectors[name] for row in utterances if name in row.vectors]:
            features[name][present[:, MODALITIES.index(name)]] = reduction(np.stack(vectors))
    labels = np.array([(classes or {}).get(row.emotion or "", UNLABELLED) for row in utterances], np.int64)
    labels[~present.any(1)] = UNLABELLED
    ratings = np.array([row.rated for row in utterances], np.float32).reshape(-1, len(DIMENSIONS))
    return Conversation(features, present, [row.speaker for row in utterances], labels, ratings=ratings)


def fit_reductions(utterances: Iterable[Utterance], sizes: Mapping[str, int | None]) -> dict[str, Reduction]:
    """One for each modality in `sizes` that any of these utterances has."""
    rows = list(utterances)
    found = {name: [utterance.vectors[name] for utterance in rows if name in utterance.vectors] for name in sizes}
    return {name: fit_reduction(np.stack(x), sizes[name]) for name, x in found.items() if x}
