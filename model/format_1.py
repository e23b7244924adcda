"""What checkpoints of format 1 need, to give the labels that they always gave.

Their default model, and those trained from it, reduce a voice or a face to logits and a trust, which is near its floor
for natural recordings. Later models have a ReliabilityGate instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from erc_pipeline.core.records import MODALITIES, Vectors
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.reduction import Reduction

MOST_ADDED = 0.3  # of a modality's own logits


def migrated(stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Format 1 splits the input map of each attention layer in two, and has other names in its reductions."""
    arrays = {key.replace("/spread", "/std").replace("/resting", "/untrusted_mean"): x for key, x in stored.items()}
    for layer, _, kind in (key.partition(".key_value.") for key in stored if ".key_value." in key):
        maps = [arrays.pop(f"{layer}.{name}.{kind}") for name in ("query", "key_value")]
        arrays[f"{layer}.attention.in_proj_{kind}"] = np.concatenate(maps)
        arrays[f"{layer}.attention.out_proj.{kind}"] = arrays.pop(f"{layer}.output.{kind}")
    return arrays


@dataclass(frozen=True, kw_only=True)
class TrustReduction(Reduction):
    """The last output is a trust, which scales the others."""

    trust_floor: Vectors  # (1,)
    untrusted_mean: Vectors  # (size - 1,): the mean of the others where the trust is lowest

    def __call__(self, vectors: Vectors) -> Vectors:
        x = super().__call__(vectors)
        doubt = (1 - np.tanh(x[:, -1:] / 2)) / 2
        trust = 1 - (1 - self.trust_floor) * doubt
        return np.concatenate([trust * (x[:, :-1] - doubt * self.untrusted_mean), trust], 1, dtype=np.float32)


def trust_rule(conversation: Conversation, fused: Vectors, words: Vectors, floors: Mapping[str, float]) -> Vectors:
    """`text + gate * (fused - text)`. The gate is the voice's trust, or the face's where there is no voice.

    `text` is the network's output for the words alone, plus a small part of the voice's and the face's own logits.
    """
    text, gate = words.copy(), np.zeros(len(conversation), np.float32)
    for name in (name for name in reversed(conversation.modalities) if name in floors):
        rows = conversation.present[:, MODALITIES.index(name)]
        own_logits, trust = conversation.features[name][rows, :-1], conversation.features[name][rows, -1]
        text[rows, : own_logits.shape[1]] += own_logits * np.minimum(1, MOST_ADDED / trust)[:, None]
        gate[rows] = (trust - floors[name]) / (1 - floors[name])
    gate[~conversation.present[:, 0]] = 1
    return text + gate[:, None] * (fused - text)
