"""The directed multi-relational graph fusion module (Eq. 10-15). A node is one modality of one utterance."""

from collections.abc import Sequence

import torch
import torch_geometric
from torch import Tensor, nn
from torch_geometric.nn import RGCNConv, TransformerConv

from erc_pipeline.core.records import MODALITIES
from erc_pipeline.model.settings import ModelSettings

# Relations 0-8 lie within an utterance, as 3 * source + target. These follow, each plus the modality.
PAST, FUTURE, PREVIOUS_TURN = 9, 12, 15

torch_geometric.backend.use_segment_matmul = False  # PyG would choose by timing, and runs would differ


def edges(present: Tensor, modalities: Sequence[str], settings: ModelSettings) -> tuple[Tensor, Tensor]:
    """Eq. 10-11: `edge_index` and `edge_type`. Nodes are numbered in the order of `present.flatten()`."""
    # present: (dialogues, utterances, modalities)
    exists, length = present.flatten(1), present.shape[1]
    utterance = torch.arange(length, device=present.device).repeat_interleave(len(modalities))
    modality = torch.tensor([MODALITIES.index(name) for name in modalities], device=present.device).repeat(length)
    lag, same_modality = utterance - utterance[:, None], modality == modality[:, None]  # (source, target)

    linked = torch.zeros_like(same_modality)
    if settings.intra_relations:  # Eq. 10
        linked = linked | (lag == 0)
    if settings.inter_relations:  # Eq. 11
        linked = linked | (same_modality & (lag != 0) & (lag <= settings.past) & (lag >= -settings.future))
    relation = torch.where(lag == 0, 3 * modality[:, None], torch.where(lag > 0, PAST, FUTURE)) + modality

    dialogue, source, target = (linked & exists[:, :, None] & exists[:, None]).nonzero().unbind(1)
    return torch.stack([source, target]) + dialogue * exists.shape[1], relation[source, target]


class GraphFusion(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        relations = PREVIOUS_TURN + 3 * settings.previous_turn_relation
        self.relational = RGCNConv(settings.hidden, settings.hidden, relations)
        self.further = nn.ModuleList(
            RGCNConv(settings.hidden, settings.hidden, relations) for _ in range(settings.graph_layers - 1)
        )
        self.attention = TransformerConv(settings.hidden, settings.hidden, settings.graph_heads)

    def forward(self, x: Tensor, present: Tensor, modalities: Sequence[str]) -> Tensor:
        # x: (dialogues, utterances, modalities, dim) to (dialogues, utterances, modalities, heads * dim)
        edge_index, edge_type = edges(present, modalities, self.settings)
        relational_index = edge_index
        if self.settings.previous_turn_relation:  # not in the paper: the last turn's edge, again under its own type
            previous = (edge_type >= PAST) & (edge_index[1] - edge_index[0] == len(modalities))
            relational_index = torch.cat([edge_index, edge_index[:, previous]], 1)
            edge_type = torch.cat([edge_type, edge_type[previous] - PAST + PREVIOUS_TURN])
        g = self.relational(x.flatten(0, 2), relational_index, edge_type)  # Eq. 12
        for layer in self.further:
            g = g + layer(g.relu(), relational_index, edge_type)
        o: Tensor = self.attention(g, edge_index)  # Eq. 13-14
        return o.view(*present.shape, -1)  # Eq. 15
