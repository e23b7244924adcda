"""A small network that reads the expression of a 48×48 grey face. `recipes/expression.py` trains it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

EXPRESSIONS = ("neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger")
FACE_SIZE = 48
BANDS = 3  # the brows, the middle of the face and the mouth


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(width, width), convolution(width, width))

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.body(x)
        return x + change


class ExpressionNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(1, 32, 5, 2, 2, bias=False),  # 24×24
            nn.BatchNorm2d(32),
            nn.ReLU(True),
            convolution(32, 32),
            convolution(32, 64, stride=2),  # 12×12
            Residual(64),
            convolution(64, 128, stride=2),  # 6×6
            Residual(128),
            convolution(128, 192, stride=2),  # 3×3
            convolution(192, 192),
        )
        self.head = nn.Linear(192, len(EXPRESSIONS))

    def forward(self, faces: Tensor) -> Tensor:
        """(faces, 48, 48), of any brightness, to (faces, 967): 7 logits, then 960 features.

        The features are bands of the two layers before the last, which has kept little but FER2013's classes.
        """
        x = faces[:, None].float()
        x = (x - x.mean((2, 3), keepdim=True)) / (x.std((2, 3), keepdim=True) + 4)
        fine = self.body[:-2](x)
        coarse = self.body[-2](fine)
        bands = [functional.adaptive_avg_pool2d(maps, (BANDS, 1)).flatten(1) for maps in (fine, coarse)]
        logits = self.head(functional.dropout(self.body[-1](coarse).mean((2, 3)), 0.1, self.training))
        return torch.cat([logits, *bands], 1)
