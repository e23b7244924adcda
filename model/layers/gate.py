"""How far a voice or a face counts. This layer is not in the paper."""

import torch
from torch import Tensor, nn


def others_mean(x: Tensor, present: Tensor, speakers: Tensor) -> Tensor:
    """The mean of the same speaker's other utterances, shrunk to zero where they are few."""
    # x: (dialogues, utterances, dim); present, speakers: (dialogues, utterances)
    same = ((speakers[:, :, None] == speakers[:, None]) & present[:, None]).to(x.dtype)
    return (same @ x - x) / (same.sum(-1, keepdim=True) + 1)


class ReliabilityGate(nn.Module):
    """`logits = gate * W (x - share * speaker's mean)`, for a modality that a reader has reduced to a few scores.

    The gate reads the signs of quality among every reader's scores, and which modalities the utterance has.
    Taking away the speaker's mean removes what the reader makes of their voice, face or room whatever they feel.
    """

    def __init__(self, dim: int, context_dim: int, classes: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(context_dim, dim), nn.Tanh(), nn.Linear(dim, 1), nn.Sigmoid())
        self.share = nn.Parameter(torch.full((dim,), 0.5))
        self.logits = nn.Linear(dim, classes, bias=False)
        nn.init.eye_(self.logits.weight)

    def forward(self, x: Tensor, context: Tensor, present: Tensor, speakers: Tensor) -> Tensor:
        centred = x - self.share * others_mean(x, present, speakers)
        logits: Tensor = self.gate(context) * self.logits(centred) * present[..., None]
        return logits
