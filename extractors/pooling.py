"""One vector from any Hugging Face encoder: the choice of its layers, and of how their positions are pooled."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import Vectors
from erc_pipeline.extractors.hub import Pretrained

POOLINGS: dict[str, Callable[[Vectors], Any]] = {
    "mean": lambda states: states.mean(0),
    "std": lambda states: states.std(0),
    "max": lambda states: states.max(0),
    "cls": lambda states: states[0],
}


class PooledEncoder(Pretrained):
    imports: ClassVar[tuple[str, ...]] = ("torch", "transformers")
    layers: tuple[int, ...] = Field(default=(-1,), min_length=1)  # 0 is the first layer's input, and -1 the last output
    pooling: tuple[Literal["mean", "std", "max", "cls"], ...] = Field(default=("mean",), min_length=1)

    @field_validator("layers", "pooling", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return [given] if isinstance(given, int | str) else given

    def hidden_states(self, network: Any, inputs: Any) -> list[Vectors]:
        """Those of the chosen layers. The last is the network's own output, after any final normalisation."""
        import torch

        with torch.inference_mode():
            output = network(**inputs.to(next(network.parameters()).device), output_hidden_states=True)
        states = [*output.hidden_states[:-1], output.last_hidden_state]
        if absent := [layer for layer in self.layers if not -len(states) <= layer < len(states)]:
            raise ErcError(f"{self.model} has layers 0 to {len(states) - 1}, so it has no {absent[0]}.")
        return [states[layer].cpu().numpy() for layer in self.layers]

    def pooled(self, states: list[Vectors]) -> Vectors:
        """Each layer's (positions, dim) to one vector: layer by layer, and within a layer in the order of `pooling`."""
        return np.concatenate([POOLINGS[name](layer) for layer in states for name in self.pooling])

    def processor(self, auto_class: Any, reads: str, **options: object) -> Any:
        if not any((self.folder() / f"{name}_config.json").exists() for name in ("preprocessor", "processor")):
            raise ErcError(f"{self.model} has no preprocessor_config.json, so it is no encoder of {reads}.")
        try:
            return auto_class.from_pretrained(self.folder(), trust_remote_code=False, **options)
        except (ImportError, OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0][:200]
            raise ErcError(f"{self.model} cannot be used as an encoder of {reads}: {cause}") from error
