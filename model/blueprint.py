"""How a checkpoint's network is built and converted. Torch is imported only if it has to be built."""

from typing import TYPE_CHECKING

import numpy as np

from erc_pipeline.core.hashing import digest
from erc_pipeline.core.networks.conversion import Blueprint
from erc_pipeline.core.subclasses import code_digest
from erc_pipeline.model.checkpoint import Checkpoint
from erc_pipeline.model.settings import ModelSettings

if TYPE_CHECKING:
    from erc_pipeline.model.mtg_erc import MtgErc

VERSION = 1  # raise when a change to the network's code alters its results


def own_code(settings: ModelSettings) -> list[str]:
    """Digests of a user's subclass, for the keys of what it computes. MtgErc itself has none."""
    if not settings.network:
        return []
    from erc_pipeline.model.mtg_erc import MtgErc, network_class

    kinds = network_class(settings).__mro__
    return [code_digest(kind) for kind in kinds if issubclass(kind, MtgErc) and kind is not MtgErc]


def blueprint(checkpoint: Checkpoint) -> Blueprint:
    card = checkpoint.card

    def build() -> "MtgErc":
        from erc_pipeline.model.mtg_erc import stored_network

        return stored_network(checkpoint)

    def example(size: int) -> dict[str, np.ndarray]:
        rng, shape = np.random.default_rng(0), (size, 2 * size)
        features = {name: rng.standard_normal((*shape, dim), np.float32) for name, dim in card.dims.items()}
        return {"present": rng.random((*shape, 3)) < 0.8, "speakers": rng.integers(3, size=shape)} | features

    key = digest(VERSION, card.digests, card.settings.model_dump(), *own_code(card.settings))
    return Blueprint("MTG-ERC", key, build, example)
