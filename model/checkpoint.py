"""A trained model as a folder of JSON and safetensors. Reading one runs no code and needs no torch."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors.numpy import load_file, save

from erc_pipeline.atomic import write_atomically
from erc_pipeline.content import file_digest
from erc_pipeline.errors import FileError
from erc_pipeline.model.settings import ModelSettings
from erc_pipeline.reduction import Reduction

FORMAT = 1
CARD, WEIGHTS, ADAPTER = "checkpoint.json", "weights.safetensors", "adapter.safetensors"
WORK_FOLDER = ".unfinished"  # what a killed run resumes from
Arrays = dict[str, NDArray[Any]]


class Card(BaseModel):
    format: int = FORMAT
    labels: list[str]
    dims: dict[str, int]  # the modalities that it was trained on, and the sizes of their reduced vectors
    settings: ModelSettings
    window: int
    preset: dict[str, Any]  # the extractors that made its vectors
    versions: dict[str, int]  # of those extractors
    language: str | None = None  # of its text, where that is known
    trust_floors: dict[str, float] = {}  # for modalities that are reduced to class scores and a trust: its least
    temperature: float = 1.0
    offsets: list[float]
    training: dict[str, Any] = {}
    digests: dict[str, str] = {}


@dataclass
class Checkpoint:
    card: Card
    folder: Path | None = None
    given: Arrays = field(default_factory=dict)

    @cached_property
    def arrays(self) -> Arrays:
        return load_file(self.folder / WEIGHTS) if self.folder else self.given

    def group(self, name: str) -> Arrays:
        return {key.removeprefix(f"{name}/"): value for key, value in self.arrays.items() if key.startswith(f"{name}/")}

    @cached_property
    def reductions(self) -> dict[str, Reduction]:
        return {name: Reduction(**self.group(f"reduction/{name}")) for name in self.card.dims}

    @staticmethod
    def of(card: Card, network: Arrays, reductions: dict[str, Reduction], seen: Arrays) -> "Checkpoint":
        groups = {"network": network, "seen": seen} | {f"reduction/{name}": vars(r) for name, r in reductions.items()}
        arrays = {
            f"{group}/{name}": np.ascontiguousarray(value)
            for group, values in groups.items()
            for name, value in values.items()
            if value is not None
        }
        return Checkpoint(card, given=arrays)

    def save(self, folder: Path, adapter: Path | None) -> None:
        files = {WEIGHTS: save(self.arrays)} | ({ADAPTER: adapter.read_bytes()} if adapter else {})
        for name, data in files.items():
            write_atomically(folder / name, data)
        card = self.card.model_copy(update={"digests": {name: file_digest(folder / name) for name in files}})
        write_atomically(folder / CARD, card.model_dump_json(indent=1).encode() + b"\n")
        if not adapter:
            (folder / ADAPTER).unlink(missing_ok=True)

    @staticmethod
    def load(folder: Path) -> "Checkpoint":
        try:
            stored = json.loads((folder / CARD).read_bytes())
            if stored["format"] > FORMAT:
                raise FileError(folder, "this model was written by a newer erc-pipeline; upgrade to use it")
            card = Card.model_validate(stored)
            damaged = [
                n for n in (WEIGHTS, ADAPTER) if n in card.digests and file_digest(folder / n) != card.digests[n]
            ]
        except OSError as error:
            reason = f"not a whole model: {Path(error.filename).name} cannot be read; give a folder that `train` wrote"
            raise FileError(folder, reason) from error
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            raise FileError(folder / CARD, "damaged; restore it, or train again") from error
        if damaged:
            raise FileError(folder / damaged[0], "damaged or replaced since training; restore it, or train again")
        return Checkpoint(card, folder)
