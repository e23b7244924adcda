"""Probabilities and ratings from a trained network. This module needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erc_pipeline.core.networks.conversion import Network
from erc_pipeline.core.records import Vectors
from erc_pipeline.core.windows import batches
from erc_pipeline.model.batch import Conversation, collate
from erc_pipeline.model.checkpoint import Card
from erc_pipeline.model.format_1 import trust_rule
from erc_pipeline.model.metrics import softmax

UTTERANCES_IN_BATCH = 256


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


def predict(network: Network, card: Card, conversations: Sequence[Conversation]) -> list[Prediction]:
    found, offsets = [], np.array(card.offsets, np.float32)
    for conversation, output in zip(conversations, logits(network, conversations), strict=True):
        shift = offsets
        if card.trust_floors:  # format 1
            [words] = logits(network, [conversation.only(["text"])])
            output = trust_rule(conversation, output, words, card.trust_floors)
            shift = offsets * conversation.present[:, :1]
        scores, ratings = np.split(output, [len(offsets)], 1)
        found.append(Prediction(softmax(scores / card.temperature + shift), ratings.clip(-1, 1)))
    return found


def probabilities(network: Network, card: Card, conversations: Sequence[Conversation]) -> list[Vectors]:
    return [prediction.probabilities for prediction in predict(network, card, conversations)]
