"""The graph's equations as plain loops, to check the model against."""

import torch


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
