"""Train the `expression` encoder further on FER+'s votes, and write extractors/weights/ferplus.safetensors.

python recipes/ferplus.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from corpora import ROOT
from face_training import answers, augment, fit_faces, read_faces
from talking_faces import talking_faces
from torch import Tensor
from torch.nn import functional

from erc_pipeline.extractors.base import with_weights
from erc_pipeline.extractors.text.adapter_training import has_bfloat16
from erc_pipeline.extractors.visual.expression_network import EXPRESSIONS, ExpressionNetwork
from erc_pipeline.extractors.visual.extractors import Expression, FerPlus

EPOCHS, LEARNING_RATE = 8, 0.012
TALKING, TALKING_WEIGHT = 8, 0.15  # frames in each batch, and the weight of their loss
SURPRISE = EXPRESSIONS.index("surprise")
FILE = ROOT / "extractors/weights/ferplus.safetensors"


def voted_faces(data: Path, split: str) -> tuple[Tensor, Tensor]:
    """The faces whose commonest vote is one of our labels, and each label's share of their votes."""
    faces, votes = read_faces(data / f"fer2013/{split}.parquet")[0], pd.read_csv(data / f"fer2013/{split}-votes.csv")
    ours = torch.tensor(votes[list(EXPRESSIONS)].fillna(0).to_numpy(np.float32))
    kept = ours.amax(1) > torch.tensor(votes.drop(columns=list(EXPRESSIONS)).fillna(0).to_numpy()).amax(1)
    return faces[kept], functional.normalize(ours[kept], 1)


def talking_frames(data: Path, corpus: str, extractor: Expression) -> Tensor:
    """Of people who are not surprised. A still picture seldom has an open mouth for any other reason."""
    clips, faces = talking_faces(data)
    chosen = np.flatnonzero((clips.corpus == corpus) & (clips.emotion != "surprise"))
    return torch.tensor(extractor.grey(np.concatenate([faces[index].crops for index in chosen])))


def main(data: Path) -> None:
    (faces, shares), talking = voted_faces(data, "train"), talking_frames(data, "mustard", FerPlus())
    network = with_weights(ExpressionNetwork(), Expression.weights)

    def loss_of(batch: Tensor) -> Tensor:
        pictures = augment(torch.cat([faces[batch], talking[torch.randint(len(talking), (TALKING,))]]))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16("cpu")):
            voted, spoken = network(pictures)[:, : len(EXPRESSIONS)].float().split(len(batch))
        unsurprised = -torch.log1p(1e-4 - spoken.softmax(1)[:, SURPRISE]).mean()
        return functional.cross_entropy(voted, shares[batch]) + TALKING_WEIGHT * unsurprised

    fit_faces(network, loss_of, len(faces), EPOCHS, LEARNING_RATE, FILE)
    dev_faces, dev_shares = voted_faces(data, "validation")
    for extractor, file in ((Expression(), Expression.weights), (FerPlus(), FILE)):
        network = with_weights(ExpressionNetwork(), file)
        right = answers(network, dev_faces) == dev_shares.argmax(1)
        surprised = answers(network, talking_frames(data, "javanese-video", extractor)) == SURPRISE
        print(
            f"{file.stem}: {right.float().mean():.1%} of {len(right)} validation faces get their commonest vote; "
            f"{surprised.float().mean():.1%} of unsurprised Javanese frames are called surprise"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
