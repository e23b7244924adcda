"""Attention for nodes and utterances that may have nothing to attend to."""

from torch import Tensor
from torch.nn import functional


def attend(query: Tensor, key: Tensor, value: Tensor, allowed: Tensor, heads: int) -> Tensor:
    """(dialogues, places, dim) each; `allowed` is (dialogues, targets or 1, sources). With no source, zeros."""
    has_any = allowed.any(-1, keepdim=True)
    query, key, value = (x.view(*x.shape[:2], heads, -1).transpose(1, 2) for x in (query, key, value))
    mask = (allowed | ~has_any)[:, None]  # a softmax over nothing would be NaN
    return functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2) * has_any
