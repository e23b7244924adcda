"""Training dialogues with all three modalities, put together from corpora that each have one or two."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from evidence import LABELS, Evidence
from scipy.special import softmax

from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation

NEUTRAL = LABELS.index("neutral")
FAINT = 0.5  # how much a natural recording's scores are taken to say, in standard deviations
SIZE = len(LABELS) + 1


class Pool:
    """Out-of-fold evidence of one modality, to draw from by emotion."""

    def __init__(self, evidence: Evidence) -> None:
        self.scores, self.table = scores, table = evidence.scores, evidence.table
        self.acted = [np.flatnonzero((table.acted == 1) & (table.emotion == label)) for label in LABELS]
        self.natural = np.flatnonzero(table.corpus == "natural")
        opinions = scores[:, :-1] / scores[:, -1:]
        wild = opinions[self.natural]
        self.leaning = softmax(FAINT * wild.astype(float) / wild.std(0).mean(), axis=0)
        self.corpora = table.groupby("corpus").indices
        self.by_emotion = table.groupby(["corpus", "emotion"]).indices
        alike = pd.DataFrame(opinions).groupby([table.corpus, table.emotion.fillna("")])
        self.typical = alike.transform("mean").to_numpy()
        self.deviations = opinions - self.typical

    def like(self, row: int, rng: np.random.Generator) -> np.ndarray:
        """New scores, spread around those of this row's corpus and emotion as that corpus's own are.

        The recordings are few, and the fusion model would learn them by heart.
        """
        others = self.deviations[rng.choice(self.corpora[self.table.corpus.iat[row]], 4)]
        others *= rng.choice([-0.5, 0.5], (4, 1))
        trust = self.scores[row, -1]
        return np.append(trust * (self.typical[row] + others.sum(0)), trust)

    def among(self, corpus: str, emotion: str, rng: np.random.Generator) -> np.ndarray | None:
        rows = self.by_emotion.get((corpus, emotion))
        return None if rows is None else self.like(rng.choice(rows), rng)

    def acting(self, label: int, rng: np.random.Generator) -> np.ndarray | None:
        """One in ten does not match the label."""
        rows = self.acted[label if rng.random() < 0.9 else rng.integers(len(LABELS))]
        return self.like(rng.choice(rows), rng) if len(rows) else None

    def wild(self, label: int, rng: np.random.Generator) -> np.ndarray:
        """Natural recordings have no labels. One that the reader takes for this emotion is a little likelier."""
        return self.scores[rng.choice(self.natural, p=self.leaning[:, label])]


def joined(words: Conversation, labels: np.ndarray, voices: Sequence, faces: Sequence, with_text: bool) -> Conversation:
    present = np.c_[words.present[:, 0] & with_text, [x is not None for x in voices], [x is not None for x in faces]]
    features = {
        name: np.stack([np.zeros(SIZE) if x is None else x for x in rows]).astype(np.float32)
        for name, rows in (("audio", voices), ("visual", faces))
    }
    labels = np.where(present.any(1), labels, UNLABELLED)
    return Conversation(features | {"text": words.features["text"]}, present, words.speakers, labels)


def text_alone(words: Conversation) -> Conversation:
    return joined(words, words.labels, [None] * len(words), [None] * len(words), with_text=True)


class Composer:
    def __init__(self, voices: Evidence, faces: Evidence) -> None:
        self.voices, self.faces = Pool(voices), Pool(faces)

    def attached(self, words: Conversation, labels: np.ndarray, kind: str, rng: np.random.Generator) -> Conversation:
        """Give a dialogue "acting" or "wild" voices and faces, or only one of the two, and lose a few of each."""
        shares = [(0.95, 0.8), (0.95, 0.8), (0.95, 0), (0.95, 0), (0, 0.9)][rng.integers(5)]
        voices, faces = (
            [getattr(pool, kind)(label, rng) if label >= 0 and rng.random() < share else None for label in labels]
            for pool, share in zip((self.voices, self.faces), shares, strict=True)
        )
        return joined(words, labels, voices, faces, with_text=rng.random() > 0.12)

    def recording(self, words: Conversation, rng: np.random.Generator) -> Conversation:
        """One acted recording by itself, with no words or with words that tell nothing."""
        corpus = rng.choice(["ravdess", "crema-d-audio", "javanese-video"], p=[0.45, 0.2, 0.35])
        emotion = self.voices.table.emotion.iat[rng.choice(self.voices.corpora[corpus])]
        face = self.faces.among(corpus, emotion, rng) if rng.random() < 0.8 else None
        voice = self.voices.among(corpus, emotion, rng) if face is None or rng.random() < 0.65 else None
        return joined(words, np.array([LABELS.index(emotion)]), [voice], [face], rng.random() < 0.55)

    def compose(
        self, dialogues: Sequence[Conversation], lines: Sequence[Conversation], seed: int
    ) -> list[Conversation]:
        """`lines` are utterances that were read alone."""
        rng = np.random.default_rng(seed)
        composed = []
        for words in [*dialogues, *(lines[index] for index in rng.integers(len(lines), size=len(dialogues) // 2))]:
            kind, labels = rng.choice(["none", "wild", "acting"], p=[0.42, 0.4, 0.18]), words.labels
            if kind == "acting":  # neutral wording, where only the voice or the face tells
                swapped = (labels == NEUTRAL) & (rng.random(len(labels)) < 0.5)
                labels = np.where(swapped, rng.integers(len(LABELS), size=len(labels)), labels)
            composed.append(text_alone(words) if kind == "none" else self.attached(words, labels, kind, rng))
        plain = [line for line in lines if line.labels[0] == NEUTRAL]
        composed += [self.recording(plain[index], rng) for index in rng.integers(len(plain), size=len(dialogues))]
        return [item for item in composed if (item.labels != UNLABELLED).any()]
