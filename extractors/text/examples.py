"""Labelled dialogues, as the text adapter is fitted to them."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from erc_pipeline.extractors.base import Turn
from erc_pipeline.extractors.text.flattening import flatten
from erc_pipeline.extractors.text.settings import LoraSettings


class Example(NamedTuple):
    turns: tuple[Turn, ...]
    labels: tuple[int, ...]  # UNLABELLED for turns that are only context
    ratings: tuple[tuple[float, ...], ...]  # each turn's valence and arousal; NaN where it has none
    offsets: tuple[float, ...] = ()  # added to its logits: its corpus's habits, which the adapter need not learn

    def flattened(self, chance: float, rng: random.Random) -> list["Example"]:
        if rng.random() >= chance:
            return [self]
        return [
            self._replace(
                turns=tuple(turn for _, turn in copy),
                labels=tuple(self.labels[index] for index, _ in copy),
                ratings=tuple(self.ratings[index] for index, _ in copy),
            )
            for copy in flatten(self.turns, rng)
        ]


Epoch = list[list[Example]]  # its batches


def shuffled_epochs(examples: Sequence[Example], settings: LoraSettings, seed: int) -> list[Epoch]:
    rng, size, epochs = random.Random(seed), settings.batch_size, []
    for _ in range(settings.epochs):
        order = rng.sample(examples, len(examples))
        batches = (order[first : first + size] for first in range(0, len(order), size))
        epochs.append(
            [[copy for each in batch for copy in each.flattened(settings.flattened, rng)] for batch in batches]
        )
    return epochs
