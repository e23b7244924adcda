"""Scores and probabilities from a trained network."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.checkpoint import Card, Checkpoint
from erc_pipeline.model.mtg_erc import MtgErc, collate
from erc_pipeline.model.settings import MODALITIES

UTTERANCES_IN_BATCH = 256
MOST_ADDED = 0.3  # of a modality's own scores: too little to overturn clear words


def load_network(checkpoint: Checkpoint, device: str) -> MtgErc:
    card = checkpoint.card
    network = MtgErc(card.dims, len(card.labels), card.settings)
    network.load_state_dict({name: torch.tensor(value) for name, value in checkpoint.group("network").items()})
    return network.to(device).eval()


@torch.inference_mode()
def scores(network: MtgErc, conversations: Sequence[Conversation]) -> list[NDArray[np.float32]]:
    """(utterances, classes) for each conversation. Like lengths and modalities share a batch."""
    network.eval()
    device = str(network.output.weight.device)
    kinds = [(one.modalities, len(one)) for one in conversations]
    waiting = sorted(range(len(conversations)), key=kinds.__getitem__)
    found: dict[int, NDArray[np.float32]] = {}
    while waiting:
        count = max(1, UTTERANCES_IN_BATCH // len(conversations[waiting[-1]]))
        batch = [index for index in waiting[-count:] if kinds[index][0] == kinds[waiting[-1]][0]]
        del waiting[-len(batch) :]
        padded = network(collate([conversations[index] for index in batch], device)).cpu().numpy()
        found |= {index: row[: len(conversations[index])] for index, row in zip(batch, padded, strict=True)}
    return [found[index] for index in range(len(conversations))]


def tempered(network: MtgErc, card: Card, conversations: Sequence[Conversation]) -> list[NDArray[np.float32]]:
    """Where there are words, the network fuses as far as the voice is trusted, or with no voice, the face.

    It has seen no natural voices or faces with true labels, so for the rest their scores add faintly to the words'.
    """
    found = scores(network, conversations)
    mixed = [i for i, one in enumerate(conversations) if card.trust_floors and {"text"} < set(one.modalities)]
    for index, words in zip(mixed, scores(network, [conversations[i].only(["text"]) for i in mixed]), strict=True):
        one = conversations[index]
        share = np.zeros(len(one), np.float32)
        for name in (name for name in reversed(one.modalities) if name in card.trust_floors):
            rows, floor = one.present[:, MODALITIES.index(name)], card.trust_floors[name]
            reading, trust = one.features[name][rows, :-1], one.features[name][rows, -1]
            words[rows] += reading * np.minimum(1, MOST_ADDED / trust)[:, None]
            share[rows] = (trust - floor) / (1 - floor)
        share[~one.present[:, 0]] = 1
        found[index] = words + share[:, None] * (found[index] - words)
    return found


def probabilities(network: MtgErc, card: Card, conversations: Sequence[Conversation]) -> list[NDArray[np.float32]]:
    answers = []
    for one, found in zip(conversations, tempered(network, card, conversations), strict=True):
        # A composed model's offsets were fitted to words alone, and undo a leaning that voices and faces do not have.
        shifted = one.present[:, :1] if card.trust_floors else True
        logits = found / card.temperature + shifted * np.array(card.offsets, "f4")
        answers.append(torch.tensor(logits).softmax(-1).numpy())
    return answers
