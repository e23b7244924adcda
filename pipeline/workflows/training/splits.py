"""Which dialogues train and which select."""

import random
from collections.abc import Sequence
from dataclasses import replace

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import Dialogue


def labelled(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    return [dialogue for dialogue in dialogues if any(utterance.emotion for utterance in dialogue.utterances)]


def train_and_dev(
    dialogues: Sequence[Dialogue], share: float, seed: int, notes: list[str]
) -> tuple[list[Dialogue], list[Dialogue]]:
    """With no dev split, `share` of the dialogues become one."""
    train = labelled([dialogue for dialogue in dialogues if dialogue.split in ("train", None)])
    dev = labelled([dialogue for dialogue in dialogues if dialogue.split == "dev"])
    if not train:
        raise ErcError("There is nothing to train on: no row outside the dev and test splits has an `emotion`.")
    if dev or not share:
        return train, dev
    if len(train) > 1:
        chosen = set(random.Random(seed).sample(train, min(len(train) - 1, max(1, round(share * len(train))))))
        return [each for each in train if each not in chosen], [each for each in train if each in chosen]
    [only] = train
    rows = [index for index, utterance in enumerate(only.utterances) if utterance.emotion]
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
