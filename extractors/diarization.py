"""Tell the voices of one dialogue apart. `recipes/speakers.py` fits the projection."""

from typing import Any

import numpy as np
from safetensors.numpy import load_file

from erc_pipeline.extractors.base import WEIGHTS, Vectors
from erc_pipeline.reduction import Reduction

SPEAKER_WEIGHTS = WEIGHTS / "speakers.safetensors"
HALF_RELIABLE_SECONDS = 2.5
MOST_TO_CLUSTER = 400  # the longest utterances; the others then join the nearest voice
# Two groups are two people if their squared distance passes both bounds, in units of one speaker's own variation.
# The first grows as the groups shrink, since little speech is noisy; the second keeps hours of one voice together.
APART_FOR_SIZE, APART_AT_LEAST = 2.3, 0.9


def merged(prints: Any, weights: Any, count: int | None) -> Any:
    """The voices' centres, by Ward's method with weights."""
    centres, weights = prints.astype(float), weights.copy()
    distances = np.stack([((centres - centre) ** 2).sum(1) for centre in centres])
    np.fill_diagonal(distances, np.inf)
    alive = np.ones(len(centres), bool)
    while alive.sum() > (count or 1):
        costs = distances / (1 / weights[:, None] + 1 / weights)
        if count is None:
            costs[(costs > APART_FOR_SIZE) & (distances > APART_AT_LEAST)] = np.inf
        kept, gone = divmod(int(costs.argmin()), len(centres))
        if np.isinf(costs[kept, gone]):
            break
        centres[kept] = np.average(centres[[kept, gone]], 0, weights[[kept, gone]])
        weights[kept] += weights[gone]
        alive[gone] = False
        distances[kept] = distances[:, kept] = np.where(alive, ((centres - centres[kept]) ** 2).sum(1), np.inf)
        distances[gone] = distances[:, gone] = distances[kept, kept] = np.inf
    return centres[alive]


def group_voices(vectors: Vectors, seconds: Any, count: int | None) -> list[int]:
    """A speaker for each utterance, numbered by first turn."""
    prints = Reduction(**load_file(SPEAKER_WEIGHTS))(vectors)
    weights = np.maximum(seconds, 0.1) / (seconds + HALF_RELIABLE_SECONDS)
    longest = np.argsort(-seconds, kind="stable")[:MOST_TO_CLUSTER]
    centres = merged(prints[longest], weights[longest], count)
    nearest = ((prints[:, None] - centres) ** 2).sum(-1).argmin(1).tolist()
    slots = {voice: slot for slot, voice in enumerate(dict.fromkeys(nearest))}
    return [slots[voice] for voice in nearest]
