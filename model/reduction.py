"""Standardise a modality's vectors and make them shorter. Fitted on the training split, and kept in the checkpoint."""

from dataclasses import dataclass

import numpy as np

from erc_pipeline.core.records import Vectors

FURTHEST = 8.0  # standard deviations; one wild feature must not decide a label


@dataclass(frozen=True)
class Reduction:
    mean: Vectors  # (dim,)
    std: Vectors  # (dim,)
    matrix: Vectors | None = None  # (dim, size)
    bias: Vectors | None = None  # (size,)

    @property
    def size(self) -> int:
        return len(self.mean) if self.matrix is None else self.matrix.shape[1]

    def __call__(self, vectors: Vectors) -> Vectors:
        x = np.clip((vectors - self.mean) / self.std, -FURTHEST, FURTHEST)
        if self.matrix is not None:
            x = x @ self.matrix
        if self.bias is not None:
            x = x + self.bias
        return x.astype(np.float32)


def fit_reduction(vectors: Vectors, size: int | None) -> Reduction:
    """Standardise, then keep `size` principal components. Those that the data cannot fill are zero."""
    std = vectors.std(0, dtype=np.float64)
    constant = std <= 1e-6 * np.abs(vectors).max(0)
    scaling = Reduction(
        vectors.mean(0, dtype=np.float64).astype(np.float32), np.where(constant, 1, std).astype(np.float32)
    )
    if size is None or size >= vectors.shape[1]:
        return scaling
    from sklearn.utils.extmath import randomized_svd

    _, strengths, directions = randomized_svd(scaling(vectors), min(size, max(1, len(vectors) - 1)), random_state=0)
    matrix = np.zeros((vectors.shape[1], size), np.float32)
    # One scale for all components: whitening would raise noise to the level of signal.
    matrix[:, : len(directions)] = directions.T / max(1e-6, np.sqrt(np.mean(strengths**2) / len(vectors)))
    return Reduction(scaling.mean, scaling.std, matrix)
