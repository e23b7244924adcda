"""What an extractor is. Its fields are the settings that change its vectors, and so enter the cache key.

Modules that define extractors import heavy libraries inside methods: a cached run then never loads them.
"""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from erc_pipeline.core.hashing import file_digest, library_version, with_versions
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Vectors
from erc_pipeline.core.results import Json
from erc_pipeline.core.settings import Settings
from erc_pipeline.core.subclasses import code_digest, is_ours

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from torch import nn

Module = TypeVar("Module", bound="nn.Module")
RATE = 16_000
BLOCK_SECONDS = 60.0  # a long file is decoded, and resumed, a block at a time
WEIGHTS = Path(__file__).parent / "weights"
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
Samples = NDArray[np.float32]  # mono, at RATE


def with_weights(network: Module, file: Path) -> Module:
    """One of our own networks, ready to run."""
    from safetensors.torch import load_file

    network.load_state_dict(load_file(file))
    return network.eval()


def plug_ins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="erc_pipeline.extractors")}


@cache
def is_packaged(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    return is_ours(kind) or any(point.module.partition(".")[0] == package for point in plug_ins().values())


class Extractor(Settings):
    version: ClassVar[int] = 1  # raise when a change of code alters the vectors; checkpoints refuse another
    imports: ClassVar[tuple[str, ...]] = ()  # slow modules that `embed` needs, to import while media decode

    def pinned(self) -> Self:
        """A copy that names the exact weights it will use."""
        return self

    def outdated(self) -> bool:
        """It was pinned to weights that this release no longer has."""
        return False

    def key_settings(self) -> Json:
        return self.model_dump(mode="json")

    def versions(self) -> dict[str, object]:
        """What else decides the vectors: each class that it inherits from, and any library that it adds."""
        inherited = {base.__name__: vars(base)["version"] for base in type(self).__mro__[1:] if "version" in vars(base)}
        # Nobody raises `version` at each edit of a script or a notebook.
        unpackaged = [kind for kind in type(self).__mro__ if issubclass(kind, Extractor) and not is_packaged(kind)]
        return inherited | {f"code of {kind.__name__}": code_digest(kind) for kind in unpackaged}

    def cache_key(self) -> list[object]:
        return with_versions([type(self).__qualname__, self.version, self.key_settings()], self.versions())

    def feature_names(self) -> list[str] | None:
        return None


class Turn(NamedTuple):
    speaker: int | None  # a slot numbered by first turn, never a name
    text: str

    def written(self) -> str:
        words = " ".join(self.text.translate(STRAIGHT_QUOTES).split())
        return f" {words}" if self.speaker is None else f" {string.ascii_uppercase[self.speaker % 26]}: {words}"


class TextExtractor(Extractor):
    reads_context: ClassVar[bool] = False
    language: str | tuple[str, ...] = "en"  # text known to be in another language is masked; "any" masks none

    def reads(self, language: str | None) -> bool:
        known = (self.language,) if isinstance(self.language, str) else self.language
        return language is None or language in known or "any" in known

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        """One (turns, dim) array for each dialogue. Without `reads_context`, every dialogue is one turn."""
        raise NotImplementedError


class AudioExtractor(Extractor):
    def measure(self, samples: Samples) -> Any:
        """The part that needs no torch. It runs in a decoding worker."""
        return samples

    def embed(self, measured: Any, runtime: Runtime) -> Vectors:
        """The utterance's vector."""
        return np.asarray(measured, np.float32)


@dataclass(frozen=True)
class SpeakingFace:
    crops: NDArray[np.uint8]  # (frames, size, size, 3), upright, BGR
    height: float  # as a share of the picture's
    confidence: float
    share_of_frames: float


def uses_yuface(detector_weights: Path | None) -> bool:
    """YuNet is compiled into `yuface`. Where that does not install, or weights are named, OpenCV runs it."""
    return detector_weights is None and find_spec("yuface") is not None


class VisualExtractor(Extractor):
    version: ClassVar[int] = 2
    crop_size: ClassVar[int] = 224  # pixels
    frames_per_second: float = Field(default=4.0, gt=0, le=60)
    detector_weights: Path | None = None  # a YuNet ONNX file, for OpenCV to run

    def key_settings(self) -> Json:
        """YuNet's builds differ a little, so the key says which one found the faces."""
        built_in = "yuface" if find_spec("yuface") else "opencv"
        detector = file_digest(self.detector_weights) if self.detector_weights else built_in
        return super().key_settings() | {"detector_weights": detector}

    def versions(self) -> dict[str, object]:
        built_in = uses_yuface(self.detector_weights)
        return super().versions() | library_version("yuface" if built_in else "opencv-python-headless")

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        raise NotImplementedError
