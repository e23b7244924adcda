"""Fit the projection that tells voices apart, and write extractors/weights/speakers.safetensors.

python recipes/speakers.py DATA

It is a linear discriminant of the actors. Their emotions, their degraded copies and the changing words of natural
speech all count as variation to ignore.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd
from voices import load_voices

from erc_pipeline.extractors.diarization import SPEAKER_WEIGHTS
from erc_pipeline.reduction import fit_reduction

COMPONENTS, SIZE = 500, 40
OWN_VARIATION = 13.4  # of one speaker's utterances in the projection, measured on the AMI excerpts, the call and MELD


def main(data: Path) -> None:
    table, vectors = load_voices(data)
    scaling, acted = fit_reduction(vectors, None), (table.corpus != "natural").to_numpy()
    basis = randomized_svd(scaling(vectors), COMPONENTS, n_iter=2, random_state=0)[2].T
    x = pd.DataFrame(scaling(vectors) @ basis)
    deviations = (x - x.groupby(table.actor).transform("mean")).to_numpy()
    within = 0.6 * np.cov(deviations[acted].T) + 0.4 * np.cov(deviations[~acted].T)
    # Each corpus has its own studio, which must not pass for a difference between people.
    actors = x[acted].groupby([table.corpus, table.actor]).mean()
    between = np.cov((actors - actors.groupby(level=0).transform("mean")).to_numpy().T)
    directions = eigh(between, within + 0.5 * np.trace(within) / COMPONENTS * np.eye(COMPONENTS))[1][:, -SIZE:]
    matrix = np.ascontiguousarray(basis @ directions / np.sqrt(OWN_VARIATION), np.float16)
    save_file({"mean": scaling.mean, "spread": scaling.spread, "matrix": matrix}, SPEAKER_WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
