"""How `train` fits LoRA adapters to the text encoder."""

from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt

from erc_pipeline.core.settings import Settings


class LoraSettings(Settings):
    layers: PositiveInt = 12
    rank: PositiveInt = 16
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat = 5e-4
    flattened: float = Field(default=0.2, ge=0, le=1)


class AdapterSettings(LoraSettings):
    others: tuple[LoraSettings, ...] = ()  # fitted after it; their vectors are averaged with its own

    def within(self, epochs: int) -> Self:
        others = tuple(other.model_copy(update={"epochs": min(other.epochs, epochs)}) for other in self.others)
        return self.model_copy(update={"epochs": min(self.epochs, epochs), "others": others})
