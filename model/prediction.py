"""Probabilities and ratings from a trained network. This module needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erc_pipeline.core.networks.conversion import Network
from erc_pipeline.core.records import MODALITIES, Vectors
from erc_pipeline.core.windows import batches
from erc_pipeline.model.batch import Conversation, collate
from erc_pipeline.model.checkpoint import Card
from erc_pipeline.model.metrics import softmax

UTTERANCES_IN_BATCH = 256
MOST_ADDED = 0.3  # of a modality's own logits: too little to overturn clear words


class Prediction(NamedTuple):
    probabilities: Vectors  # (utterances, classes)
    affect: Vectors  # (utterances, the model's dimensions), from -1 to 1


def logits(network: Network, conversations: Sequence[Conversation]) -> list[Vectors]:
    """For each conversation, the network's output: the logits, then any ratings."""
    found: dict[int, Vectors] = {}
    for batch in batches(range(len(conversations)), lambda index: len(conversations[index]), UTTERANCES_IN_BATCH):
        members = [conversations[index] for index in batch]
        found |= zip(batch, network(**collate(members, members[0].features)), strict=True)
    return [found[index][: len(conversation)] for index, conversation in enumerate(conversations)]


def gated_logits(network: Network, card: Card, conversations: Sequence[Conversation]) -> list[Vectors]:
    """The trust rule: `logits = text + gate * (fused - text)`, where the gate is near 0 for natural recordings.

    The gate is the voice's trust, or the face's where there is no voice. `text` is the network's output for the words
    alone, plus a small part of the voice's and the face's own logits. A model with no trust floors has no gate.
    """
    fused = logits(network, conversations)
    mixed = [i for i, item in enumerate(conversations) if card.trust_floors and {"text"} < set(item.modalities)]
    for index, text in zip(mixed, logits(network, [conversations[i].only(["text"]) for i in mixed]), strict=True):
        conversation = conversations[index]
        gate = np.zeros(len(conversation), np.float32)
        for name in (name for name in reversed(conversation.modalities) if name in card.trust_floors):
            rows, floor = conversation.present[:, MODALITIES.index(name)], card.trust_floors[name]
            own_logits, trust = conversation.features[name][rows, :-1], conversation.features[name][rows, -1]
            text[rows, : own_logits.shape[1]] += own_logits * np.minimum(1, MOST_ADDED / trust)[:, None]
            gate[rows] = (trust - floor) / (1 - floor)
        gate[~conversation.present[:, 0]] = 1
        fused[index] = text + gate[:, None] * (fused[index] - text)
    return fused


def predict(network: Network, card: Card, conversations: Sequence[Conversation]) -> list[Prediction]:
    found = []
    for conversation, gated in zip(conversations, gated_logits(network, card, conversations), strict=True):
        scores, ratings = np.split(gated, [len(card.offsets)], 1)
        # A gated model's offsets were fitted to words alone, and undo a bias that voices and faces do not have.
        shifted = conversation.present[:, :1] if card.trust_floors else True
        chances = softmax(scores / card.temperature + shifted * np.array(card.offsets, np.float32))
        found.append(Prediction(chances, ratings.clip(-1, 1)))
    return found


def probabilities(network: Network, card: Card, conversations: Sequence[Conversation]) -> list[Vectors]:
    return [prediction.probabilities for prediction in predict(network, card, conversations)]
