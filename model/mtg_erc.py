"""MTG-ERC, whole. A masked modality takes no part in attention, in the graph or in the gates."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from erc_pipeline.core.records import MODALITIES
from erc_pipeline.model.batch import UNKNOWN_SLOT
from erc_pipeline.model.graph import GraphFusion
from erc_pipeline.model.settings import ModelSettings
from erc_pipeline.model.transformers import TransformerFusion, TransformerLayer, with_positions


class SoftmaxGate(nn.Module):
    """Eq. 16-17: in each dimension, a softmax across the modalities that are present."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.score = nn.Linear(dim, dim, bias=False)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        # x: (dialogues, utterances, modalities, dim) to (dialogues, utterances, dim)
        weights: Tensor = self.score(x).masked_fill(~present[..., None], -1e9).softmax(-2)  # Eq. 16
        return (weights * x).sum(-2)  # Eq. 17


class Fusion(nn.Module):
    """Eq. 1-21: from each modality's vectors to the hidden layer of the classifier."""

    def __init__(self, dims: Mapping[str, int], settings: ModelSettings) -> None:
        super().__init__()
        dim, graph_dim = settings.hidden, settings.hidden * settings.graph_heads
        self.settings = settings
        self.projections = nn.ModuleDict({name: nn.Linear(size, dim) for name, size in dims.items()})
        self.text_encoder = TransformerLayer(dim, settings.dropout) if "text" in dims else None
        self.speakers = nn.Embedding(UNKNOWN_SLOT + 1, dim)
        nn.init.normal_(self.speakers.weight, std=0.02)
        self.transformers, self.transformer_gate = TransformerFusion(list(dims), settings), SoftmaxGate(dim)
        if settings.graph:
            self.graph, self.graph_gate = GraphFusion(settings), SoftmaxGate(graph_dim)
        self.dropout = nn.Dropout(settings.dropout)
        self.hidden = nn.Linear(dim + graph_dim * settings.graph, dim)

    def forward(self, features: Mapping[str, Tensor], masks: Mapping[str, Tensor], speakers: Tensor) -> Tensor:
        x = {name: self.projections[name](value) for name, value in features.items()}  # Eq. 2
        if self.text_encoder and "text" in x:
            text = with_positions(x["text"])
            x["text"] = self.text_encoder(text, text, masks["text"])  # Eq. 1
        speaker = self.speakers(speakers)  # Eq. 3
        x = {name: self.settings.speaker_weight * speaker + value for name, value in x.items()}  # Eq. 4

        def stacked(by_modality: Mapping[str, Tensor]) -> Tensor:
            return torch.stack([by_modality[name] for name in x], 2)

        present = stacked(masks)  # (dialogues, utterances, modalities)
        fused = [self.transformer_gate(stacked(self.transformers(x, masks)), present)]  # Eq. 5-9, 16-18
        if self.settings.graph:
            fused.append(self.graph_gate(self.graph(stacked(x), present, list(x)), present))  # Eq. 10-17, 19
        hidden: Tensor = self.dropout(self.hidden(torch.cat(fused, -1)))  # Eq. 20
        return hidden.relu()  # Eq. 21


class MtgErc(nn.Module):
    """Eq. 22 before its softmax. Shortcuts, which the paper lacks, add linear logits from each modality's vector."""

    def __init__(self, dims: Mapping[str, int], classes: int, settings: ModelSettings) -> None:
        super().__init__()
        self.fusion = Fusion(dims, settings) if settings.fusion else None
        self.output = nn.Linear(settings.hidden, classes)
        direct = dims if settings.shortcuts or not settings.fusion else {}
        self.shortcuts = nn.ModuleDict({name: nn.Linear(size, classes, bias=False) for name, size in direct.items()})
        self.dims, self.settings = dict(dims), settings
        self.affect = nn.ModuleDict(
            {name: nn.Linear(settings.hidden + sum(dims.values()), 1) for name in settings.affect}
        )
        for weight in (*self.shortcuts.parameters(), *self.affect.parameters()):
            nn.init.zeros_(weight)

    def forward(
        self,
        present: Tensor,  # (dialogues, utterances, 3), in the order of MODALITIES; false in the padding
        speakers: Tensor,  # (dialogues, utterances)
        text: Tensor | None = None,  # each (dialogues, utterances, dim); one that the whole batch lacks may be left out
        audio: Tensor | None = None,
        visual: Tensor | None = None,
    ) -> Tensor:
        """Return (dialogues, utterances, classes + affect): the logits, then a rating for each of `settings.affect`.

        Those of an utterance with no modality mean nothing.
        """
        masks = dict(zip(MODALITIES, present.unbind(-1), strict=True))
        given = zip(MODALITIES, (text, audio, visual), strict=True)
        features = {name: torch.where(masks[name][..., None], x, 0.0) for name, x in given if x is not None}
        if self.fusion and features:
            hidden = self.fusion(features, masks, speakers)
        else:
            hidden = self.output.bias.new_zeros(*speakers.shape, self.settings.hidden)
        logits = self.output(hidden)  # Eq. 22
        logits = sum((self.shortcuts[name](x) for name, x in features.items() if name in self.shortcuts), logits)
        vectors = [features.get(name, hidden.new_zeros(*speakers.shape, size)) for name, size in self.dims.items()]
        ratings = [layer(torch.cat([hidden, *vectors], -1)) for layer in self.affect.values()]
        return torch.cat([logits, *ratings], -1)


def new_network(
    dims: Mapping[str, int], classes: int, settings: ModelSettings, seed: int, start: Mapping[str, np.ndarray] = {}
) -> MtgErc:
    """With random weights, but for those that `start` has."""
    torch.manual_seed(seed)
    network = MtgErc(dims, classes, settings)
    network.load_state_dict({name: torch.tensor(value) for name, value in start.items()}, strict=False)
    return network
