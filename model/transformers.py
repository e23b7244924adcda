"""The multi-level Transformer fusion module (Eq. 5-9). Axes are (dialogues, utterances, dim) throughout."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        def heads(x: Tensor) -> Tensor:
            return torch.unflatten(x, -1, (HEADS, -1)).transpose(1, 2)

        key, value = self.key_value(source).chunk(2, -1)
        any_source = source_present.any(1, keepdim=True)
        allowed = (source_present | ~any_source)[:, None, None]  # a softmax over nothing would be NaN
        heard = functional.scaled_dot_product_attention(heads(self.query(target)), heads(key), heads(value), allowed)
        heard = self.output(heard.transpose(1, 2).flatten(2)) * any_source[..., None]
        x = self.attention_norm(target + self.dropout(heard))
        result: Tensor = self.forward_norm(x + self.dropout(self.feed_forward(x)))
        return result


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
        placed = {name: value + positions(value.shape[1], value.shape[2], value.device) for name, value in x.items()}
        # Without its own Transformer, a modality passes through as it is.
        joined = {name: torch.zeros_like(value) if (name, name) in self.pairs else value for name, value in x.items()}
        for source, target in self.pairs:
            if source in x and target in x:
                name = f"{source}_to_{target}"
                attended = self.layers[name](placed[target], placed[source], present[source])
                gated = attended * self.gates[name](attended).sigmoid()
                joined[target] = joined[target] + self.joins[name](gated) * present[source].any(1)[:, None, None]
        return joined
