"""The model's and the trainer's settings. The defaults are the paper's."""

from operator import not_
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from erc_pipeline.core.settings import Settings


class ModelSettings(Settings):
    hidden: int = Field(default=100, gt=0, le=4096, multiple_of=2)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    speaker_weight: float = Field(default=1.0, ge=0, le=1)  # η
    graph_heads: PositiveInt = 7
    past: int = Field(default=9, ge=0, le=40)
    future: int = Field(default=5, ge=0, le=40)
    # Switched off one at a time by `ablate`.
    intra_transformers: bool = True
    inter_transformers: bool = True
    intra_relations: bool = True
    inter_relations: bool = True
    graph: bool = True
    fusion: bool = True  # off leaves only the shortcuts: a linear model
    # Not in the paper.
    previous_turn_relation: bool = False
    shortcuts: bool = False
    # Left at their defaults, these are no part of a cache key.
    transformer_heads: PositiveInt = Field(default=2, exclude_if=lambda heads: heads == 2)
    transformer_layers: PositiveInt = Field(default=1, exclude_if=lambda layers: layers == 1)
    graph_layers: PositiveInt = Field(default=1, exclude_if=lambda layers: layers == 1)
    gated: tuple[Literal["audio", "visual"], ...] = Field(default=(), exclude_if=not_)  # each has a ReliabilityGate
    network: str | None = Field(default=None, exclude_if=not_)  # the name of a user's subclass of MtgErc
    # What it rates beside the label; `train` sets it from the corpus.
    affect: tuple[Literal["valence", "arousal"], ...] = Field(default=(), exclude_if=not_)

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden % self.transformer_heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of transformer_heads")
        return self


class TrainingSettings(Settings):
    epochs: PositiveInt = 50
    patience: PositiveInt = 10
    batch_size: PositiveInt = 10
    learning_rate: PositiveFloat = 3e-4
    weight_decay: float = Field(default=0.0, ge=0)
    dev_share: float = Field(default=0.1, gt=0, lt=1)
    # Not in the paper.
    modality_dropout: float = Field(default=0.0, ge=0, lt=1)
    averaging: float = Field(default=0.0, ge=0, lt=1)  # decay of a running average of the weights
    least_steps: NonNegativeInt = 0  # in an epoch; a small corpus is gone through several times
    text_noise: NonNegativeFloat = 0.0  # standard deviation; an adapter is too sure of the text that it was fitted to
    flattened: float = Field(default=0.0, ge=0, le=1)  # the share of dialogues added again, as a recogniser writes them
    calibrate: bool = False
    class_weights: Literal["balanced"] | dict[str, PositiveFloat] | None = Field(default=None, exclude_if=not_)
