"""Tell the speakers of one dialogue apart, from the embeddings along each of its utterances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erc_pipeline.core.records import Vectors

HALF_RELIABLE_SECONDS = 1.0
MOST_TO_CLUSTER = 400  # the longest utterances; the others then join the nearest voice
# An embedding this near to another is the same words again, and no new evidence. The second part shrinks with length.
REPEAT, REPEAT_IN_A_SECOND = 0.02, 0.04
CLEAR_CHANGE = 0.08  # how much nearer to its own voice each side of a change must be


class Apart(NamedTuple):
    """Two groups are two people if their squared distance passes both bounds."""

    for_size: float  # it grows as the groups shrink, since little speech is noisy
    at_least: float  # it keeps hours of one voice together


OURS = Apart(0.24, 0.135)
PUBLISHED = Apart(0.52, 0.45)  # two utterances of 3 s are one voice above a cosine of 0.3, near those models' own bound


class Change(NamedTuple):
    seconds: float  # from the utterance's start
    before: int
    after: int


def normalised(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))  # pure silence is all zeros


def longest_distinct(embeddings: np.ndarray, seconds: np.ndarray) -> list[int]:
    chosen: list[int] = []
    for index in np.argsort(-seconds, kind="stable"):
        alike = 1 - REPEAT - REPEAT_IN_A_SECOND / max(seconds[index], 0.1)
        if len(chosen) < MOST_TO_CLUSTER and not (embeddings[chosen] @ embeddings[index] > alike).any():
            chosen.append(index)
    return chosen


def merged(embeddings: np.ndarray, weights: np.ndarray, count: int | None, apart: Apart) -> np.ndarray:
    """Each speaker's centroid, by Ward's method with weights."""
    centres, weights = embeddings.astype(float), weights.copy()
    distances = np.stack([((centres - centre) ** 2).sum(1) for centre in centres])
    np.fill_diagonal(distances, np.inf)
    alive = np.ones(len(centres), bool)
    while alive.sum() > (count or 1):
        costs = distances / (1 / weights[:, None] + 1 / weights)
        if count is None:
            costs[(costs > apart.for_size) & (distances > apart.at_least)] = np.inf
        kept, gone = divmod(int(costs.argmin()), len(centres))
        if np.isinf(costs[kept, gone]):
            break
        centres[kept] = np.average(centres[[kept, gone]], 0, weights[[kept, gone]])
        weights[kept] += weights[gone]
        alive[gone] = False
        distances[kept] = distances[:, kept] = np.where(alive, ((centres - centres[kept]) ** 2).sum(1), np.inf)
        distances[gone] = distances[:, gone] = distances[kept, kept] = np.inf
    return centres[alive]


def change_within(pieces: Vectors, seconds: float, speakers: np.ndarray) -> Change | None:
    """The clearest change of voice. It lies in one piece, and is told from the pieces on either side."""
    found, clearest = None, CLEAR_CHANGE
    for middle in range(1, len(pieces) - 1):
        first, second = (speakers @ normalised(side.sum(0)) for side in (pieces[:middle], pieces[middle + 1 :]))
        before, after = int(first.argmax()), int(second.argmax())
        margin = min(first[before] - first[after], second[after] - second[before])
        if margin > clearest:
            found, clearest = Change(seconds * (middle + 1) / (len(pieces) + 1), before, after), margin
    return found


def diarize(
    pieces: Sequence[Vectors], seconds: np.ndarray, count: int | None, apart: Apart
) -> list[tuple[int, Change | None]]:
    """For each utterance, its main voice and any change of voice within it."""
    embeddings = normalised(np.stack([utterance.sum(0) for utterance in pieces]))
    weights = np.maximum(seconds, 0.1) / (seconds + HALF_RELIABLE_SECONDS)
    chosen = longest_distinct(embeddings, seconds)
    speakers = normalised(merged(embeddings[chosen], weights[chosen], count, apart))
    nearest = (embeddings @ speakers.T).argmax(1).tolist()
    changes = (change_within(rows, float(length), speakers) for rows, length in zip(pieces, seconds, strict=True))
    return list(zip(nearest, changes, strict=True))
