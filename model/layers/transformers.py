"""The multi-level Transformer fusion module (Eq. 5-9). Axes are (dialogues, utterances, dim) throughout."""

from collections.abc import Mapping, Sequence
from itertools import product

import torch
from torch import Tensor, nn

from erc_pipeline.model.settings import ModelSettings


def with_positions(x: Tensor) -> Tensor:
    """Add sinusoidal position encodings."""
    wavelengths = 10_000 ** (torch.arange(0, x.shape[2], 2, device=x.device) / x.shape[2])
    angles = torch.arange(x.shape[1], device=x.device)[:, None] / wavelengths
    return x + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class TransformerLayer(nn.Module):
    """Eq. 5-6: queries come from the target, and keys and values from the source's unmasked utterances."""

    def __init__(self, dim: int, dropout: float, heads: int = 2) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(dim, heads, batch_first=True)
        self.attention_norm, self.forward_norm = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.feed_forward = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, dim))
        self.dropout = nn.Dropout(dropout)

    def forward(self, target: Tensor, source: Tensor, source_present: Tensor) -> Tensor:
        has_source = source_present.any(1, keepdim=True)  # without any, the softmax would be NaN
        attended, _ = self.attention(target, source, source, key_padding_mask=~source_present & has_source)
        x = self.attention_norm(target + self.dropout(attended * has_source[..., None]))
        output: Tensor = self.forward_norm(x + self.dropout(self.feed_forward(x)))
        return output


class Transformer(TransformerLayer):
    """The paper's one layer, and any further ones. Across modalities, each layer attends to the same source."""

    def __init__(self, settings: ModelSettings) -> None:
        sizes = settings.hidden, settings.dropout, settings.transformer_heads
        super().__init__(*sizes)
        self.further = nn.ModuleList(TransformerLayer(*sizes) for _ in range(settings.transformer_layers - 1))

    def forward(self, target: Tensor, source: Tensor, source_present: Tensor) -> Tensor:
        x = super().forward(target, source, source_present)
        for layer in self.further:
            x = layer(x, x if source is target else source, source_present)
        return x


class TransformerFusion(nn.Module):
    """Three intra-modal and six inter-modal Transformers, each gated, and joined for each modality."""

    def __init__(self, modalities: Sequence[str], settings: ModelSettings) -> None:
        super().__init__()
        dim, self.has_intra = settings.hidden, settings.intra_transformers
        self.pairs = {
            f"{source}_to_{target}": (source, target)
            for target, source in product(modalities, repeat=2)
            if (settings.intra_transformers if source == target else settings.inter_transformers)
        }
        self.layers = nn.ModuleDict({pair: Transformer(settings) for pair in self.pairs})
        self.gates = nn.ModuleDict({pair: nn.Linear(dim, dim, bias=False) for pair in self.pairs})
        # Eq. 9's matrix is kept as one block for each source, so that an absent source drops out.
        self.joins = nn.ModuleDict(
            {pair: nn.Linear(dim, dim, bias=source == target) for pair, (source, target) in self.pairs.items()}
        )

    def forward(self, x: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> dict[str, Tensor]:
        placed = {name: with_positions(value) for name, value in x.items()}
        # Without its own Transformer, a modality passes through as it is.
        joined = {name: torch.zeros_like(value) if self.has_intra else value for name, value in x.items()}
        for pair, (source, target) in self.pairs.items():
            if source in x and target in x:
                attended = self.layers[pair](placed[target], placed[source], present[source])  # Eq. 5-6
                gated = attended * self.gates[pair](attended).sigmoid()  # Eq. 7-8
                has_source = present[source].any(1)[:, None, None]
                joined[target] = joined[target] + self.joins[pair](gated) * has_source  # Eq. 9
        return joined
