"""The multi-level Transformer fusion module (Eq. 5-9). Axes are (dialogues, utterances, dim) throughout."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.model.attention import attend
from erc_pipeline.model.settings import ModelSettings

HEADS = 2


def positions(length: int, dim: int, device: torch.device) -> Tensor:
    """Sinusoidal positions: (length, dim)."""
    angles = torch.arange(length, device=device)[:, None] / 10_000 ** (torch.arange(0, dim, 2, device=device) / dim)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Dropout(nn.Dropout):
    """On a CPU, torch draws uniform numbers several times as fast as it draws its own dropout's."""

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.rand_like(x).ge_(self.p).div_(1 - self.p) if self.training else x


class TransformerLayer(nn.Module):
    """Eq. 5-6: the target attends to the source's utterances that are present. With none, it hears nothing."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.query, self.key_value, self.output = nn.Linear(dim, dim), nn.Linear(dim, 2 * dim), nn.Linear(dim, dim)
        self.attention_norm, self.forward_norm = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.feed_forward = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, dim))
        self.dropout = Dropout(dropout)

    def forward(self, target: Tensor, source: Tensor, source_present: Tensor) -> Tensor:
        return side_by_side([self], target[None], source[None], source_present[None])[0]


def each_linear(maps: Sequence[Any], x: Tensor) -> Tensor:
    """x[i] through maps[i]."""
    rows, weights = x.flatten(1, -2), torch.stack([one.weight for one in maps]).mT
    if maps[0].bias is None:
        return (rows @ weights).view(*x.shape[:-1], -1)
    return torch.baddbmm(torch.stack([one.bias for one in maps])[:, None], rows, weights).view(*x.shape[:-1], -1)


def each_norm(norms: Sequence[nn.LayerNorm], x: Tensor) -> Tensor:
    scales, shifts = (torch.stack([getattr(one, name) for one in norms])[:, None, None] for name in ("weight", "bias"))
    return torch.addcmul(shifts, functional.layer_norm(x, x.shape[-1:]), scales)


def side_by_side(layers: Sequence[Any], target: Tensor, source: Tensor, source_present: Tensor) -> Tensor:
    """Run layers together, along a new first axis. Each is so small that calls cost more than arithmetic."""
    query, dropout = each_linear([one.query for one in layers], target), layers[0].dropout
    key, value = each_linear([one.key_value for one in layers], source).flatten(0, 1).chunk(2, -1)
    heard = attend(query.flatten(0, 1), key, value, source_present.flatten(0, 1)[:, None], HEADS).view(target.shape)
    heard = each_linear([one.output for one in layers], heard) * source_present.any(-1)[..., None, None]
    x = each_norm([one.attention_norm for one in layers], target + dropout(heard))
    inner = each_linear([one.feed_forward[0] for one in layers], x).relu()
    change = each_linear([one.feed_forward[2] for one in layers], inner)
    return each_norm([one.forward_norm for one in layers], x + dropout(change))


class TransformerFusion(nn.Module):
    """Three intra-modal and six inter-modal Transformers, each gated (Eq. 7-8), joined for each modality (Eq. 9)."""

    def __init__(self, modalities: Sequence[str], settings: ModelSettings) -> None:
        super().__init__()
        dim = settings.hidden
        self.pairs = [
            (source, target)
            for target in modalities
            for source in modalities
            if (settings.intra_transformers if source == target else settings.inter_transformers)
        ]
        names = [f"{source}_to_{target}" for source, target in self.pairs]
        self.layers = nn.ModuleDict({name: TransformerLayer(dim, settings.dropout) for name in names})
        self.gates = nn.ModuleDict({name: nn.Linear(dim, dim, bias=False) for name in names})
        # Eq. 9 as a sum of one block for each source, so that an absent source drops out.
        self.joins = nn.ModuleDict(
            {f"{source}_to_{target}": nn.Linear(dim, dim, bias=source == target) for source, target in self.pairs}
        )

    def forward(self, x: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> dict[str, Tensor]:
        # Without its own Transformer, a modality passes through as it is.
        joined = {name: torch.zeros_like(value) if (name, name) in self.pairs else value for name, value in x.items()}
        if not (pairs := [(source, target) for source, target in self.pairs if source in x and target in x]):
            return joined
        names = [f"{source}_to_{target}" for source, target in pairs]
        sources, targets = (torch.stack([x[name] for name in side]) for side in zip(*pairs, strict=True))
        heard = torch.stack([present[source] for source, _ in pairs])
        places = positions(targets.shape[2], targets.shape[3], targets.device)
        attended = side_by_side([self.layers[name] for name in names], targets + places, sources + places, heard)
        gated = attended * each_linear([self.gates[name] for name in names], attended).sigmoid()
        for (source, target), name, one in zip(pairs, names, gated, strict=True):
            joined[target] = joined[target] + self.joins[name](one) * present[source].any(1)[:, None, None]
        return joined
