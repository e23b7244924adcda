"""MTG-ERC, whole. A masked modality takes no part in attention, in the graph or in the gates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from erc_pipeline.model.batch import UNKNOWN_SLOT, Conversation
from erc_pipeline.model.graph import GraphFusion
from erc_pipeline.model.settings import MODALITIES, ModelSettings
from erc_pipeline.model.transformers import Dropout, TransformerFusion, TransformerLayer, positions
from erc_pipeline.windows import UNLABELLED


class Batch(NamedTuple):
    features: dict[str, Tensor]  # (dialogues, utterances, dim), for the modalities that any utterance has
    present: Tensor  # (dialogues, utterances, 3); false in the padding
    speakers: Tensor  # (dialogues, utterances)
    labels: Tensor  # (dialogues, utterances)


def collate(conversations: Sequence[Conversation], device: str = "cpu") -> Batch:
    def padded(arrays: Sequence[object], fill: int = 0) -> Tensor:
        return pad_sequence([torch.tensor(np.asarray(array)) for array in arrays], True, fill).to(device)

    present = padded([one.present for one in conversations])
    names = [name for name, used in zip(MODALITIES, present.any(1).any(0).tolist(), strict=True) if used]
    return Batch(
        {name: padded([one.features[name] for one in conversations]) for name in names},
        present,
        padded([one.slots() for one in conversations], UNKNOWN_SLOT),
        padded([one.labels for one in conversations], UNLABELLED),
    )


class SoftmaxGate(nn.Module):
    """Eq. 16-17: in each dimension, a softmax across the modalities that are present."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.score = nn.Linear(dim, dim, bias=False)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        # x: (utterances, modalities, dim) to (utterances, dim); every utterance has some modality
        if present.sum(1).max() == 1:
            return x[present]
        # A softmax sees only differences, so the first modality's score can be 0 and need not be computed.
        scores = functional.pad(self.score(x[:, 1:] - x[:, :1]), (0, 0, 1, 0))
        return (scores.masked_fill(~present[..., None], -torch.inf).softmax(1) * x).sum(1)


class Fusion(nn.Module):
    """Eq. 1-21: from each modality's vectors to the hidden layer of the classifier."""

    def __init__(self, dims: Mapping[str, int], settings: ModelSettings) -> None:
        super().__init__()
        dim, graph_dim = settings.hidden, settings.hidden * settings.graph_heads
        self.settings = settings
        self.projections = nn.ModuleDict({name: nn.Linear(size, dim) for name, size in dims.items()})  # Eq. 1-2
        self.text_encoder = TransformerLayer(dim, settings.dropout) if "text" in dims else None  # Eq. 1
        self.speakers = nn.Embedding(UNKNOWN_SLOT + 1, dim)  # Eq. 3
        nn.init.normal_(self.speakers.weight, std=0.02)
        self.transformers, self.transformer_gate = TransformerFusion(list(dims), settings), SoftmaxGate(dim)
        if settings.graph:
            self.graph, self.graph_gate = GraphFusion(settings), SoftmaxGate(graph_dim)
        self.dropout = Dropout(settings.dropout)
        self.hidden = nn.Linear(dim + graph_dim * settings.graph, dim)

    def forward(self, features: Mapping[str, Tensor], present: Tensor, speakers: Tensor) -> Tensor:
        """Return (utterances that have some modality, hidden)."""
        masks = dict(zip(MODALITIES, present.unbind(-1), strict=True))
        x = {name: self.projections[name](value) for name, value in features.items()}
        if self.text_encoder and "text" in x:
            placed = x["text"] + positions(x["text"].shape[1], x["text"].shape[2], present.device)
            x["text"] = self.text_encoder(placed, placed, masks["text"])
        speaker = self.settings.speaker_weight * self.speakers(speakers)
        x = {name: value + speaker for name, value in x.items()}  # Eq. 4

        def stacked(values: Mapping[str, Tensor]) -> Tensor:
            return torch.stack([values[name] for name in x], 2)

        present, usable = stacked(masks), present.any(-1)  # a modality that the whole batch lacks costs nothing
        fused = [self.transformer_gate(stacked(self.transformers(x, masks))[usable], present[usable])]
        if self.settings.graph:
            nodes = self.graph(stacked(x), present, list(x))
            fused.append(self.graph_gate(nodes[usable], present[usable]))
        return self.dropout(self.hidden(torch.cat(fused, -1))).relu()  # type: ignore[no-any-return]  # Eq. 20-21


class MtgErc(nn.Module):
    """Eq. 22 before its softmax. Shortcuts, which the paper lacks, add a linear score from each modality's vector."""

    def __init__(self, dims: Mapping[str, int], classes: int, settings: ModelSettings) -> None:
        super().__init__()
        self.fusion = Fusion(dims, settings) if settings.fusion else None
        self.output = nn.Linear(settings.hidden, classes)
        direct = dims if settings.shortcuts or not settings.fusion else {}
        self.shortcuts = nn.ModuleDict({name: nn.Linear(size, classes, bias=False) for name, size in direct.items()})
        for weight in self.shortcuts.parameters():
            nn.init.zeros_(weight)

    def forward(self, batch: Batch) -> Tensor:
        """(dialogues, utterances, classes). The scores of an utterance with no modality mean nothing."""
        features = {
            name: torch.where(batch.present[..., MODALITIES.index(name), None], value, 0.0)
            for name, value in batch.features.items()
        }
        hidden = self.output.weight.new_zeros(*batch.speakers.shape, self.output.in_features)
        if self.fusion and features:
            hidden[batch.present.any(-1)] = self.fusion(features, batch.present, batch.speakers)
        scores: Tensor = self.output(hidden)
        return sum((self.shortcuts[name](x) for name, x in features.items() if name in self.shortcuts), scores)
