"""The directed multi-relational graph fusion module (Eq. 10-15).

A node is one modality of one utterance. A dialogue has few enough of them for its edges to be masks, and its messages
matrix products. The layers compute what PyG's `RGCNConv` and `TransformerConv` do, and a test holds them to that.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from erc_pipeline.model.attention import attend
from erc_pipeline.model.settings import MODALITIES, ModelSettings

# Relations 0-8 lie within an utterance, as 3 * source + target. These three follow, each plus the modality.
PAST, FUTURE, PREVIOUS_TURN = 9, 12, 15


def edges(present: Tensor, names: Sequence[str], settings: ModelSettings) -> tuple[Tensor, Tensor]:
    """Eq. 10-11, for `present` (dialogues, utterances, modalities). Nodes are numbered by utterance, then modality.

    Return whether a target node hears a source node, (dialogues, target, way, source), and the relation that each way
    of hearing is for each modality, (modalities, way).
    """
    modalities = torch.tensor([MODALITIES.index(name) for name in names], device=present.device)
    node = torch.arange(present[0].numel(), device=present.device)
    utterance, column = node // len(names), node % len(names)
    back, alike = utterance[:, None] - utterance, column[:, None] == column  # (target, source)
    within, between = (back == 0) & settings.intra_relations, alike & settings.inter_relations
    past, future = between & (back > 0) & (back <= settings.past), between & (back < 0) & (back >= -settings.future)
    ways = [(within & (column == index), 3 * source) for index, source in enumerate(modalities.tolist())]
    ways += [(past, PAST), (future, FUTURE)]
    if settings.previous_turn_relation:
        ways.append((past & (back == 1), PREVIOUS_TURN))
    exists = present.flatten(1)
    hears = torch.stack([mask for mask, _ in ways], 1) & (exists[:, :, None] & exists[:, None])[:, :, None]
    return hears, torch.stack([first + modalities for _, first in ways], 1)


class RelationalConvolution(nn.Module):
    """Eq. 12: the mean of each relation's neighbours through that relation's weights, and the node through its own."""

    def __init__(self, dim: int, relations: int) -> None:
        super().__init__()
        bound = (3 / dim) ** 0.5  # Glorot's
        self.weight = nn.Parameter(torch.empty(relations, dim, dim).uniform_(-bound, bound))
        self.root = nn.Parameter(torch.empty(dim, dim).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(dim))

    def forward(self, x: Tensor, hears: Tensor, relations: Tensor) -> Tensor:
        # x: (dialogues, nodes, dim)
        shares = hears.to(x.dtype).flatten(1, 2)
        means = (shares / shares.sum(-1, keepdim=True).clamp(min=1)) @ x
        means = means.view(len(x), -1, *relations.shape, x.shape[-1])  # (dialogues, utterances, modalities, way, dim)
        weights = self.weight.index_select(0, relations.flatten()).unflatten(0, relations.shape)
        heard = torch.einsum("dumwi,mwio->dumo", means, weights)
        return heard.flatten(1, 2) + x @ self.root + self.bias


class GraphAttention(nn.Module):
    """Eq. 13-14: each node attends to its neighbours, and the heads are concatenated."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.lin_query, self.lin_key = nn.Linear(dim, heads * dim), nn.Linear(dim, heads * dim)
        self.lin_value, self.lin_skip = nn.Linear(dim, heads * dim), nn.Linear(dim, heads * dim)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        # x: (dialogues, nodes, dim); neighbours: (dialogues, target, source)
        own: Tensor = self.lin_skip(x)
        return own + attend(self.lin_query(x), self.lin_key(x), self.lin_value(x), neighbours, self.heads)


class GraphFusion(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        self.relational = RelationalConvolution(settings.hidden, 18 if settings.previous_turn_relation else 15)
        self.attention = GraphAttention(settings.hidden, settings.graph_heads)

    def forward(self, x: Tensor, present: Tensor, names: Sequence[str]) -> Tensor:
        # x: (dialogues, utterances, modalities, dim) to (dialogues, utterances, modalities, heads * dim)
        hears, relations = edges(present, names, self.settings)
        nodes: Tensor = self.attention(self.relational(x.flatten(1, 2), hears, relations), hears.any(2))
        return nodes.view(*present.shape, -1)
