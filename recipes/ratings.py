"""Valence and arousal to train on for lines that nobody rated, so that every register is rated on one scale."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from text_corpora import LABELS

from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.model.reduction import Reduction

# Set by us: on the scale of MOSEI's sentiment divided by 3, and of MUStARD++'s arousal taken to -1 to 1.
VALENCE = {"neutral": 0.0, "surprise": 0.0, "fear": -0.45, "sadness": -0.5, "joy": 0.5, "disgust": -0.6, "anger": -0.55}
AROUSAL = {"neutral": -0.1, "surprise": 0.5, "fear": 0.4, "sadness": -0.4, "joy": 0.45, "disgust": 0.15, "anger": 0.7}


def typical_ratings(labels: np.ndarray) -> np.ndarray:
    """(utterances, 2), from class numbers alone. UNLABELLED, which is -1, takes the NaN."""
    return np.array([*((VALENCE[label], AROUSAL[label]) for label in LABELS), (np.nan, np.nan)], np.float32)[labels]


def add_valence(corpora: Mapping[str, Sequence[Dialogue]], reduction: Reduction) -> None:
    """A line gets its emotion's valence, plus how far a ridge reader of MOSEI puts it from others of that emotion."""

    def vectors(rows: Iterable[Utterance]) -> np.ndarray:
        return reduction(np.stack([row.vectors["text"] for row in rows]))

    rated = [row for dialogue in corpora["mosei"] for row in dialogue.utterances if row.vectors]
    reader = RidgeCV(np.geomspace(10, 1e5, 9)).fit(vectors(rated), [row.ratings["valence"] for row in rated])
    for dialogues in corpora.values():
        if rows := [row for dialogue in dialogues for row in dialogue.utterances if row.emotion and row.vectors]:
            read = pd.Series(reader.predict(vectors(rows)))
            deviations = read - read.groupby([row.emotion for row in rows]).transform("mean")
            for row, deviation in zip(rows, deviations, strict=True):
                row.ratings = {"valence": float(np.clip(VALENCE[row.emotion] + deviation, -1, 1))}
