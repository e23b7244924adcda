"""A trained model as a folder of JSON and safetensors. Reading one runs no code and needs no torch."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors.numpy import load_file, save

from erc_pipeline.core import PACKAGE_FOLDER
from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.errors import FileError
from erc_pipeline.core.hashing import file_digest
from erc_pipeline.core.results import Json
from erc_pipeline.model.format_1 import TrustReduction, migrated
from erc_pipeline.model.reduction import Reduction
from erc_pipeline.model.settings import ModelSettings

FORMAT = 2
CARD, WEIGHTS, ADAPTER = "checkpoint.json", "weights.safetensors", "adapter.safetensors"
DETECTOR = "detector.onnx"  # a copy of the preset's `detector_weights`
WORK_FOLDER = ".unfinished"  # what a killed run resumes from
MODELS = PACKAGE_FOLDER / "checkpoints"  # the shipped ones
Arrays = dict[str, np.ndarray]


class Card(BaseModel):
    format: int = FORMAT
    labels: list[str]
    dims: dict[str, int]  # the modalities that it was trained on, and the sizes of their reduced vectors
    settings: ModelSettings
    window: int
    preset: Json  # the extractors that made its vectors
    versions: dict[str, int]  # of those extractors
    language: str | None = None  # of its text, where that is known
    trust_floors: dict[str, float] = {}  # of format 1's default model; see format_1.py
    temperature: float = 1.0
    offsets: list[float]
    training: Json = {}
    digests: dict[str, str] = {}


def shipped_or_folder(name: str | Path) -> Path:
    return MODELS / name if isinstance(name, str) and name.isidentifier() and (MODELS / name).is_dir() else Path(name)


def save_checkpoint(folder: Path, card: Card, groups: Mapping[str, Arrays], extras: Mapping[str, Path]) -> None:
    """`extras` are the files that its extractors need, by their names in the folder."""
    arrays = {f"{group}/{name}": np.ascontiguousarray(x) for group in groups for name, x in groups[group].items()}
    files = {WEIGHTS: save(arrays)} | {name: file.read_bytes() for name, file in extras.items()}
    for name, data in files.items():
        write_atomically(folder / name, data)
    card = card.model_copy(update={"digests": {name: file_digest(folder / name) for name in files}})
    write_atomically(folder / CARD, card.model_dump_json(indent=1).encode() + b"\n")
    for name in {ADAPTER, DETECTOR} - files.keys():
        (folder / name).unlink(missing_ok=True)


@dataclass
class Checkpoint:
    card: Card
    folder: Path

    @cached_property
    def arrays(self) -> Arrays:
        stored = load_file(self.folder / WEIGHTS)
        return migrated(stored) if self.card.format == 1 else stored

    def group(self, name: str) -> Arrays:
        return {key.removeprefix(f"{name}/"): value for key, value in self.arrays.items() if key.startswith(f"{name}/")}

    @cached_property
    def reductions(self) -> dict[str, Reduction]:
        groups = {name: self.group(f"reduction/{name}") for name in self.card.dims}
        return {name: (TrustReduction if "trust_floor" in x else Reduction)(**x) for name, x in groups.items()}

    @staticmethod
    def load(folder: Path) -> "Checkpoint":
        try:
            stored = json.loads((folder / CARD).read_bytes())
            if stored["format"] > FORMAT:
                raise FileError(folder, "this model was written by a newer erc-pipeline; upgrade to use it")
            card = Card.model_validate(stored)
            damaged = [
                n
                for n in (WEIGHTS, ADAPTER, DETECTOR)
                if n in card.digests and file_digest(folder / n) != card.digests[n]
            ]
        except OSError as error:
            reason = f"not a whole model: {Path(error.filename).name} cannot be read; give a folder that `train` wrote"
            raise FileError(folder, reason) from error
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            raise FileError(folder / CARD, "damaged; restore it, or train again") from error
        if damaged:
            raise FileError(folder / damaged[0], "damaged or replaced since training; restore it, or train again")
        return Checkpoint(card, folder)
