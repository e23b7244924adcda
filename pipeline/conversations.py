"""Utterances with vectors, as the arrays that the model takes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.settings import MODALITIES
from erc_pipeline.records import Utterance
from erc_pipeline.reduction import Reduction, fit_reduction
from erc_pipeline.settings import Preset
from erc_pipeline.windows import UNLABELLED


def conversation_of(
    utterances: Sequence[Utterance], reductions: Mapping[str, Reduction], classes: Mapping[str, int] | None = None
) -> Conversation:
    present = np.array([[name in one.vectors and name in reductions for name in MODALITIES] for one in utterances])
    present = present.reshape(-1, 3).astype(bool)
    features = {}
    for name, reduction in reductions.items():
        features[name] = np.zeros((len(utterances), reduction.size), np.float32)
        if vectors := [one.vectors[name] for one in utterances if name in one.vectors]:
            features[name][present[:, MODALITIES.index(name)]] = reduction(np.stack(vectors))
    labels = np.array([(classes or {}).get(one.emotion or "", UNLABELLED) for one in utterances], np.int64)
    labels[~present.any(1)] = UNLABELLED
    return Conversation(features, present, [one.speaker for one in utterances], labels)


def fit_reductions(utterances: Iterable[Utterance], preset: Preset) -> dict[str, Reduction]:
    """One for each modality that any of these utterances has."""
    rows = list(utterances)
    found = {name: [one.vectors[name] for one in rows if name in one.vectors] for name in preset.extractors}
    return {name: fit_reduction(np.stack(x), preset.choices[name].reduce_to) for name, x in found.items() if x}
