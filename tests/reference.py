"""MTG-ERC written the plain way, to check the fast code against and to time it beside."""

import copy
import random

import torch
import torch_geometric
from torch_geometric.nn import RGCNConv, TransformerConv

from erc_pipeline.model.mtg_erc import collate
from erc_pipeline.model.settings import MODALITIES

torch_geometric.backend.use_segment_matmul = False


def edges_by_loops(present, settings):
    nodes = {tuple(index): number for number, index in enumerate(present.nonzero().tolist())}
    listed = []
    for (dialogue, i, target), node in nodes.items():
        for source in range(3 if settings.intra_relations else 0):
            if (dialogue, i, source) in nodes:
                listed.append((nodes[dialogue, i, source], node, 3 * source + target))
        for j in range(i - settings.past, i + settings.future + 1) if settings.inter_relations else ():
            if j != i and (dialogue, j, target) in nodes:
                listed.append((nodes[dialogue, j, target], node, (9 if j < i else 12) + target))
                if j == i - 1 and settings.previous_turn_relation:
                    listed.append((nodes[dialogue, j, target], node, 15 + target))
    table = torch.tensor(listed, dtype=torch.long).reshape(-1, 3).T
    return table[:2], table[2]


class PlainGraph(torch.nn.Module):
    """As the paper's relatives build it: a list of edges from Python loops, through PyG's layers."""

    def __init__(self, settings):
        super().__init__()
        self.settings = settings
        self.relational = RGCNConv(settings.hidden, settings.hidden, 18 if settings.previous_turn_relation else 15)
        self.attention = TransformerConv(settings.hidden, settings.hidden, heads=settings.graph_heads)

    def forward(self, x, present, names):
        of_three = present.new_zeros(*present.shape[:2], 3)
        of_three[..., [MODALITIES.index(name) for name in names]] = present
        index, relation = edges_by_loops(of_three, self.settings)
        # The previous turn's relation repeats a past edge.
        nodes = self.attention(self.relational(x[present], index, relation), index[:, relation < 15])
        output = x.new_zeros(*present.shape, nodes.shape[-1])
        output[present] = nodes
        return output


class PlainGate(torch.nn.Module):
    def __init__(self, gate):
        super().__init__()
        self.score = gate.score

    def forward(self, x, present):
        return (self.score(x).masked_fill(~present[..., None], -torch.inf).softmax(1) * x).sum(1)


def plain_network(network):
    """The same weights, with the plain graph and gates."""
    plain = copy.deepcopy(network)
    fusion = plain.fusion
    fusion.transformer_gate, fusion.graph_gate = PlainGate(fusion.transformer_gate), PlainGate(fusion.graph_gate)
    fusion.graph = PlainGraph(fusion.settings)
    plain.load_state_dict(network.state_dict())
    return plain


def plain_batches(conversations):
    return [collate(conversations[at : at + 10]) for at in range(0, len(conversations), 10)]


def plain_epoch(network, conversations):
    optimizer = torch.optim.Adam(network.train().parameters(), 3e-4)
    for batch in plain_batches(random.Random(0).sample(conversations, len(conversations))):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(batch).mT, batch.labels, ignore_index=-1).backward()
        optimizer.step()


@torch.inference_mode()
def plain_scores(network, conversations):
    padded = [row for batch in plain_batches(conversations) for row in network.eval()(batch)]
    return [row[: len(one)].numpy() for row, one in zip(padded, conversations, strict=True)]


def graph_by_loops(module, x, present):
    """Eq. 12-14, a node at a time: (nodes, heads * dim)."""
    index, relations = edges_by_loops(present, module.settings)
    incoming = [[] for _ in range(int(present.sum()))]
    for source, target, relation in zip(*index.tolist(), relations.tolist(), strict=True):
        incoming[target].append((source, relation))
    x, rgcn, attention = x[present], module.relational, module.attention
    related = []
    for node, edges in enumerate(incoming):
        total = x[node] @ rgcn.root + rgcn.bias
        for relation in {relation for _, relation in edges}:
            total = total + x[[j for j, kind in edges if kind == relation]].mean(0) @ rgcn.weight[relation]
        related.append(total)
    g, outputs = torch.stack(related), []
    for node, edges in enumerate(incoming):
        neighbours = g[sorted({j for j, _ in edges})]
        query = attention.lin_query(g[node]).view(attention.heads, -1)
        keys, values = (m(neighbours).unflatten(1, query.shape) for m in (attention.lin_key, attention.lin_value))
        weights = ((keys * query).sum(-1) / query.shape[1] ** 0.5).softmax(0)
        outputs.append(attention.lin_skip(g[node]) + (weights[..., None] * values).sum(0).flatten())
    return torch.stack(outputs)
