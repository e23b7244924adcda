"""Tensors in, emotions out: MTG-ERC, its training, metrics and checkpoints. Nothing here opens media."""

from typing import TYPE_CHECKING

from erc_pipeline.model.settings import ModelSettings

if TYPE_CHECKING:
    from erc_pipeline.model.mtg_erc import MtgErc

__all__ = ["ModelSettings", "MtgErc"]


def __getattr__(name: str) -> object:
    # Imported on first use, because reading a checkpoint's settings must not import torch.
    if name != "MtgErc":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from erc_pipeline.model.mtg_erc import MtgErc

    return MtgErc
