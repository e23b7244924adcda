"""Train the `expression` encoder on FER2013's labels, and write extractors/weights/expression.safetensors.

python recipes/expression.py DATA
"""

import sys
from pathlib import Path

import torch
from corpora import ROOT
from face_training import answers, augment, fit_faces, read_faces
from torch import Tensor
from torch.nn import functional

from erc_pipeline.extractors.base import with_weights
from erc_pipeline.extractors.visual.expression_network import EXPRESSIONS, ExpressionNetwork

EPOCHS, LEARNING_RATE = 22, 0.02
FILE = ROOT / "extractors/weights/expression.safetensors"


def main(data: Path) -> None:
    torch.manual_seed(0)
    (faces, truth), network = read_faces(data / "fer2013/train.parquet"), ExpressionNetwork()

    def loss_of(batch: Tensor) -> Tensor:
        logits = network(augment(faces[batch]))[:, : len(EXPRESSIONS)]
        return functional.cross_entropy(logits, truth[batch], label_smoothing=0.1)

    fit_faces(network, loss_of, len(faces), EPOCHS, LEARNING_RATE, FILE)
    dev_faces, dev_truth = read_faces(data / "fer2013/validation.parquet")
    print(f"validation accuracy {(answers(with_weights(network, FILE), dev_faces) == dev_truth).float().mean():.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
