"""The directed multi-relational graph fusion module (Eq. 10-15)."""

import torch
import torch_geometric
from torch import Tensor, nn
from torch_geometric.nn import RGCNConv, TransformerConv

from erc_pipeline.model.settings import ModelSettings

# PyG otherwise picks a kernel by timing it, and runs would differ.
torch_geometric.backend.use_segment_matmul = False

# Relations 0-8 lie within an utterance, as 3 * source + target. These three follow, each plus the modality.
PAST, FUTURE, PREVIOUS_TURN = 9, 12, 15


def edges(present: Tensor, settings: ModelSettings) -> tuple[Tensor, Tensor]:
    """Eq. 10-11. Nodes are the true entries of `present` (dialogues, utterances, 3), numbered in order.

    Return (2, edges) of source and target, and each edge's relation. Messages flow from source to target.
    """
    node = torch.where(present, present.flatten().cumsum(0).view_as(present) - 1, -1)
    modality = torch.arange(3, device=present.device)
    groups = [(node[:0, :, :, None], node[:0, :, :, None], modality[:, None])]  # no edges at all is a graph too
    if settings.intra_relations:
        groups.append((node[..., :, None], node[..., None, :], 3 * modality[:, None] + modality))
    if settings.inter_relations:
        past, future = settings.past, settings.future
        # (dialogues, utterances, 3, past + 1 + future): each node's neighbours in its own modality
        around = nn.functional.pad(node, (0, 0, past, future), value=-1).unfold(1, past + 1 + future, 1)
        groups.append((around[..., :past], node[..., None], PAST + modality[:, None]))
        groups.append((around[..., past + 1 :], node[..., None], FUTURE + modality[:, None]))
        if settings.previous_turn_relation and past:
            groups.append((around[..., past - 1 : past], node[..., None], PREVIOUS_TURN + modality[:, None]))
    listed = torch.cat([torch.stack(torch.broadcast_tensors(*group)).flatten(1) for group in groups], 1)
    listed = listed[:, (listed[:2] >= 0).all(0)]
    return listed[:2], listed[2]


class GraphFusion(nn.Module):
    """An RGCN (Eq. 12), then a graph Transformer whose heads are concatenated (Eq. 13-14)."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        self.relational = RGCNConv(settings.hidden, settings.hidden, 18 if settings.previous_turn_relation else 15)
        self.attention = TransformerConv(settings.hidden, settings.hidden, heads=settings.graph_heads)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        # x: (dialogues, utterances, 3, dim) to (dialogues, utterances, 3, heads * dim)
        index, relation = edges(present, self.settings)
        related = self.relational(x[present], index, relation)
        nodes = self.attention(related, index[:, relation < PREVIOUS_TURN])  # that relation repeats a past edge
        output = x.new_zeros(*present.shape, nodes.shape[-1])
        output[present] = nodes
        return output
