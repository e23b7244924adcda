"""Which dialogues train and which select, and a memory of both that lets `evaluate` find overlap."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from erc_pipeline.content import digest
from erc_pipeline.errors import ErcError, FileError
from erc_pipeline.extractors.sentences import plain_words
from erc_pipeline.records import Dialogue, Utterance

Content = Callable[[Path], str]


def labelled(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    return [dialogue for dialogue in dialogues if any(one.emotion for one in dialogue.utterances)]


def train_and_dev(
    dialogues: Sequence[Dialogue], share: float, seed: int, notes: list[str]
) -> tuple[list[Dialogue], list[Dialogue]]:
    train = labelled([dialogue for dialogue in dialogues if dialogue.split in ("train", None)])
    dev = labelled([dialogue for dialogue in dialogues if dialogue.split == "dev"])
    if not train:
        raise ErcError("There is nothing to train on: no row outside the dev and test splits has an `emotion`.")
    if dev:
        return train, dev
    if len(train) > 1:
        chosen = set(random.Random(seed).sample(train, min(len(train) - 1, max(1, round(share * len(train))))))
        return [one for one in train if one not in chosen], [one for one in train if one in chosen]
    [only] = train
    rows = [index for index, one in enumerate(only.utterances) if one.emotion]
    if len(rows) < 2:
        raise ErcError("One labelled row is too few to train on. Fill in `emotion` for more.")
    cut = rows[-max(1, len(rows) // 5)]
    notes.append("There is one labelled dialogue, so its last fifth chose the epoch. That score flatters the model.")
    return [replace(only, utterances=only.utterances[:cut])], [replace(only, utterances=only.utterances[cut:])]


def folds_of(dialogues: Sequence[Dialogue], count: int, seed: int) -> list[list[Dialogue]]:
    if not 2 <= count <= len(dialogues):
        raise ErcError(f"--folds must be from 2 to the number of labelled dialogues, which is {len(dialogues)}.")
    shuffled = random.Random(seed).sample(dialogues, len(dialogues))
    return [shuffled[index::count] for index in range(count)]


def fingerprints(dialogue: Dialogue, content: Content) -> Iterator[tuple[Utterance, int, int | None]]:
    """Of each labelled utterance: a hash of its words with its neighbours', and one of its media."""
    words = [[], [], *(plain_words(one.text or "") for one in dialogue.utterances), [], []]
    for index, one in enumerate(dialogue.utterances):
        if one.emotion:
            try:
                media = int(digest(content(one.file), round(one.start or 0.0, 2))[:12], 16) if one.file else None
            except FileError:
                media = None
            yield one, int(digest(words[index : index + 5])[:12], 16), media


def remembered(name: str, dialogues: Sequence[Dialogue], content: Content) -> dict[str, Any]:
    prints = [found for dialogue in dialogues for found in fingerprints(dialogue, content)]
    kinds = {
        "media": [media for _, _, media in prints if media],
        "words": [words for _, words, media in prints if not media],
        "spoken": [words for one, words, media in prints if media and one.text],
    }
    return {f"{name}/{kind}": np.unique(np.array(values, np.int64)) for kind, values in kinds.items()}


def seen_in(name: str, memory: dict[str, Any], dialogues: Sequence[Dialogue], content: Content) -> set[Utterance]:
    """Where both rows have media, the media decides: actors often say the same sentence."""
    media_seen, words_seen, spoken = (set(memory[f"{name}/{kind}"].tolist()) for kind in ("media", "words", "spoken"))
    return {
        one
        for dialogue in dialogues
        for one, words, media in fingerprints(dialogue, content)
        if words in words_seen or (media in media_seen if media else words in spoken)
    }
