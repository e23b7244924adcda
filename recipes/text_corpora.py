"""The labelled text that the shipped models learn from, and samples of it that favour rare emotions."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from erc_pipeline.core.records import Dialogue
from erc_pipeline.inputs.reading import read_inputs

LABELS = ["neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger"]
CLASSES = {label: index for index, label in enumerate(LABELS)}
EXCERPT = {"dailydialog": 4, "emotiontalk-zh": 8, "mosei": 10}  # turns; short ones let a sample pass over neutral talk
RARITY = {"dailydialog": 0.75, "goemotions": 0.5, "emotiontalk-zh": 0.5}  # a line weighs its class's count to -this
MOST_REPEATS = 3


@cache
def read_corpus(data: Path, name: str, split: str) -> list[Dialogue]:
    corpus = read_inputs([data / "meld" if name == "meld" else data / f"text/{name}.csv"], None, None)
    for row in corpus.utterances():
        row.mask_media("not in use")
        if name == "mosei":  # its raters saw the video, so its emotions are noisy for text
            row.emotion, row.ratings = None, {"valence": float(row.extra["sentiment"]) / 3}
    return [dialogue for dialogue in corpus.dialogues if dialogue.split == split]


def selection_half(data: Path, name: str) -> list[Dialogue]:
    """Of a dev split. The other half is only scored, since these corpora come with no test split. MELD has one."""
    return read_corpus(data, name, "dev")[:: 1 if name == "meld" else 2]


def excerpts(dialogues: Sequence[Dialogue], turns: int) -> list[Dialogue]:
    return [
        replace(dialogue, utterances=dialogue.utterances[first : first + turns])
        for dialogue in dialogues
        for first in range(0, len(dialogue.utterances), turns)
    ]


def as_threads(comments: Sequence[Dialogue], rng: random.Random) -> list[Dialogue]:
    """Half of the single comments are strung together, so that what they teach holds inside a dialogue too."""
    alone, strung = comments[::2], [replace(each.utterances[0], speaker=rng.choice("ABC")) for each in comments[1::2]]
    return [*alone, *excerpts([Dialogue("thread", strung)], 4)]


def sample(data: Path, name: str, lines: int, rng: random.Random, rarity: float = 1.0) -> list[Dialogue]:
    """About this many lines of a corpus's training split."""
    pool = excerpts(read_corpus(data, name, "train"), EXCERPT.get(name, 24))
    counts = Counter(row.emotion for dialogue in pool for row in dialogue.utterances)
    weight = {emotion: count ** (-rarity * RARITY.get(name, 0)) for emotion, count in counts.items()}
    weights = np.array(
        [np.mean([weight[x.emotion] * bool(x.emotion or x.ratings) for x in d.utterances]) for d in pool]
    )
    expected = weights * lines / (weights @ [len(dialogue.utterances) for dialogue in pool])
    repeats = [int(mean + rng.random()) for mean in expected.clip(max=MOST_REPEATS)]
    drawn = [dialogue for dialogue, times in zip(pool, repeats, strict=True) for _ in range(times)]
    rng.shuffle(drawn)
    return as_threads(drawn, rng) if name == "goemotions" else drawn


def class_counts(dialogues: Sequence[Dialogue]) -> np.ndarray:
    labels = [CLASSES[row.emotion] for dialogue in dialogues for row in dialogue.utterances if row.emotion]
    return np.bincount(labels, minlength=len(LABELS))
