"""MTG-ERC, whole. A masked modality takes no part in attention, in the graph or in the gates."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.networks.conversion import in_torch
from erc_pipeline.core.records import MODALITIES
from erc_pipeline.core.subclasses import defined_subclass, name_of
from erc_pipeline.model.batch import UNKNOWN_SLOT
from erc_pipeline.model.checkpoint import Card, Checkpoint, shipped_or_folder
from erc_pipeline.model.layers.gate import ReliabilityGate
from erc_pipeline.model.layers.graph import GraphFusion
from erc_pipeline.model.layers.transformers import Transformer, TransformerFusion, with_positions
from erc_pipeline.model.prediction import Prediction, predict
from erc_pipeline.model.pyg import conversations_of, dense_inputs
from erc_pipeline.model.settings import ModelSettings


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
        self.text_encoder = Transformer(settings) if "text" in dims else None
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
    """Eq. 22 before its softmax. Shortcuts and gates, which the paper lacks, add logits from each modality's vector.

    `dims` gives the size of each modality's vectors. Call it on a PyG batch from `Pipeline.dataset`, or on the padded
    tensors that `forward` takes.
    """

    def __init__(self, dims: Mapping[str, int], classes: int, settings: ModelSettings | None = None) -> None:
        super().__init__()
        settings, self.classes = settings or ModelSettings(), classes
        self.card = Card.model_construct(offsets=[0.0] * classes)  # no calibration; `load` gives a checkpoint's
        self.fusion = Fusion(dims, settings) if settings.fusion else None
        self.output = nn.Linear(settings.hidden, classes)
        direct = dims if settings.shortcuts or not settings.fusion else {}
        self.shortcuts = nn.ModuleDict({name: nn.Linear(size, classes, bias=False) for name, size in direct.items()})
        gated = {name: size for name, size in dims.items() if name in settings.gated}
        context_dim = sum(gated.values()) + len(MODALITIES)
        self.gates = nn.ModuleDict({name: ReliabilityGate(size, context_dim, classes) for name, size in gated.items()})
        self.dims, self.settings = dict(dims), settings
        self.affect = nn.ModuleDict(
            {name: nn.Linear(settings.hidden + sum(dims.values()), 1) for name in settings.affect}
        )
        for weight in (*self.shortcuts.parameters(), *self.affect.parameters()):
            nn.init.zeros_(weight)

    @staticmethod
    def load(model: str | Path) -> "MtgErc":
        """The network of "default", or of a folder that `train` wrote, in evaluation mode."""
        return stored_network(Checkpoint.load(shipped_or_folder(model)))

    def __call__(self, *tensors: Any, **named: Any) -> Tensor:
        """On a PyG batch or graph, return the logits: (utterances, classes)."""
        if not tensors or not isinstance(tensors[0], Data):
            output: Tensor = super().__call__(*tensors, **named)
            return output
        inputs, is_real = dense_inputs(tensors[0], self.dims)
        return self(**inputs)[is_real][:, : self.classes]

    def predict(self, data: Data) -> Prediction:
        """What `label` answers for each utterance of a PyG batch: after the calibration."""
        was_training, found = self.training, predict(in_torch(self), self.card, conversations_of(data))
        self.train(was_training)
        return Prediction(*map(np.concatenate, zip(*found, strict=True)))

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
            hidden = next(self.parameters()).new_zeros(*speakers.shape, self.settings.hidden)
        logits = self.output(hidden)  # Eq. 22
        logits = sum((self.shortcuts[name](x) for name, x in features.items() if name in self.shortcuts), logits)
        vectors = {
            name: features.get(name, hidden.new_zeros(*speakers.shape, size)) for name, size in self.dims.items()
        }
        for name, gate in self.gates.items():
            context = torch.cat([*(vectors[each] for each in self.gates), present.float()], -1)
            logits = logits + gate(vectors[name], context, masks[name], speakers)
        ratings = [layer(torch.cat([hidden, *vectors.values()], -1)) for layer in self.affect.values()]
        return torch.cat([logits, *ratings], -1)


def network_class(settings: ModelSettings) -> type[MtgErc]:
    if not (kind := defined_subclass(MtgErc, settings.network) if settings.network else MtgErc):
        raise ErcError(f"This model's network is {settings.network}, a subclass of MtgErc. Define it first, in Python.")
    return kind


def with_network(settings: ModelSettings, kind: type[MtgErc]) -> ModelSettings:
    if not (isinstance(kind, type) and issubclass(kind, MtgErc)):
        raise ErcError("`network` takes a subclass of MtgErc: the class itself, and not an object of it.")
    return settings.model_copy(update={"network": None if kind is MtgErc else name_of(kind)})


def stored_network(checkpoint: Checkpoint) -> MtgErc:
    card = checkpoint.card
    with torch.random.fork_rng([]):  # the caller's seed is not disturbed
        network = network_class(card.settings)(card.dims, len(card.labels), card.settings)
    try:
        network.load_state_dict({name: torch.tensor(x) for name, x in checkpoint.group("network").items()})
    except RuntimeError as error:
        mismatch = str(error).splitlines()[1].strip()
        reason = f"its weights do not fit {type(network).__name__} as it is now defined. {mismatch}"
        raise FileError(checkpoint.folder, reason) from error
    network.card = card
    return network.eval()


def new_network(
    dims: Mapping[str, int], classes: int, settings: ModelSettings, seed: int, start: Mapping[str, np.ndarray] = {}
) -> MtgErc:
    """With random weights, but for those that `start` has."""
    torch.manual_seed(seed)
    network = network_class(settings)(dims, classes, settings)
    network.load_state_dict({name: torch.tensor(value) for name, value in start.items()}, strict=False)
    return network


def weights_for(checkpoint: Checkpoint, modalities: Collection[str]) -> dict[str, np.ndarray]:
    """For a network with only some of its modalities. The layers that read all of them lose the others' columns."""
    card, weights = checkpoint.card, checkpoint.group("network")
    kept = {name: [name in modalities] * size for name, size in card.dims.items()}
    for dimension in card.settings.affect:
        columns = np.hstack([[True] * card.settings.hidden, *kept.values()])
        weights[f"affect.{dimension}.weight"] = weights[f"affect.{dimension}.weight"][:, columns]
    gated = [name for name in kept if name in card.settings.gated]
    for name in gated:
        columns = np.hstack([*(kept[each] for each in gated), [True] * len(MODALITIES)])
        weights[f"gates.{name}.gate.0.weight"] = weights[f"gates.{name}.gate.0.weight"][:, columns]
    return weights
