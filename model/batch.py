"""Dialogues as arrays: what the model is given. This module needs no torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from erc_pipeline.core.records import DIMENSIONS, MODALITIES, Dialogue
from erc_pipeline.core.windows import UNLABELLED, Window, speaker_slots, windows
from erc_pipeline.model.settings import ModelSettings

LONGEST_WINDOW = 128
SPEAKER_SLOTS = 9
OVERFLOW_SLOT, UNKNOWN_SLOT = SPEAKER_SLOTS, SPEAKER_SLOTS + 1


@dataclass(frozen=True)
class Conversation:
    features: dict[str, NDArray[np.float32]]  # by modality: (utterances, dim); masked rows may hold anything
    present: NDArray[np.bool_]  # (utterances, 3), in the order of MODALITIES
    speakers: Sequence[object | None]
    labels: NDArray[np.int64]  # UNLABELLED for utterances that are only context
    core: slice = field(default_factory=lambda: slice(None))  # of a window: the rows that it answers for
    ratings: NDArray[np.float32] | None = None  # people's: (utterances, DIMENSIONS), with NaN where there is none

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def modalities(self) -> list[str]:
        """Those that any utterance has."""
        return [name for index, name in enumerate(MODALITIES) if self.present[:, index].any()]

    def rated(self, dimensions: Sequence[str] = DIMENSIONS) -> NDArray[np.float32]:
        """(utterances, dimensions). Rows that are only context, or have no modality, are NaN."""
        found = np.full((len(self), len(DIMENSIONS)), np.nan, np.float32)
        if self.ratings is not None:
            found[self.core] = np.where(self.present.any(1, keepdims=True), self.ratings, np.nan)[self.core]
        return found[:, [DIMENSIONS.index(name) for name in dimensions]]

    @property
    def supervised(self) -> NDArray[np.bool_]:
        """The rows that have a label or a rating."""
        return np.asarray((self.labels != UNLABELLED) | ~np.isnan(self.rated()).all(1))

    def slots(self) -> list[int]:
        return [UNKNOWN_SLOT if slot is None else min(slot, OVERFLOW_SLOT) for slot in speaker_slots(self.speakers)]

    def only(self, modalities: Collection[str]) -> "Conversation":
        return replace(self, present=self.present & [name in modalities for name in MODALITIES])

    def window(self, window: Window) -> "Conversation":
        """The window's utterances, with labels on its core alone."""
        span = slice(window.span.start, window.span.stop)
        labels = np.full(len(window.span), UNLABELLED)
        labels[window.inner] = self.labels[span][window.inner]
        features = {name: values[span] for name, values in self.features.items()}
        return Conversation(features, self.present[span], self.speakers[span], labels, window.inner, self.rated()[span])


def collate(conversations: Sequence[Conversation], modalities: Collection[str]) -> dict[str, np.ndarray]:
    """The network's inputs by name, padded to the longest conversation."""
    inputs = {name: padded([item.features[name] for item in conversations]) for name in modalities}
    speakers = padded([np.array(item.slots(), np.int64) for item in conversations], UNKNOWN_SLOT)
    return {"present": padded([item.present for item in conversations]), "speakers": speakers} | inputs


def padded(arrays: Sequence[np.ndarray], fill: float = 0) -> np.ndarray:
    batch = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), fill, arrays[0].dtype)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return batch


def longest_window(train: Sequence[Dialogue]) -> int:
    return min(LONGEST_WINDOW, max(len(dialogue.utterances) for dialogue in train))


def model_windows(length: int, size: int, settings: ModelSettings) -> list[Window]:
    """`size` is the longest dialogue that the model was trained on: it has learnt no later position."""
    return windows(length, size, min(settings.past, size // 3), min(settings.future, size // 6))
