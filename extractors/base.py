"""What an extractor is. Its fields are the settings that change its vectors, and so enter the cache key.

Modules that define extractors import heavy libraries inside methods: a cached run then never loads them.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError

from erc_pipeline.content import file_digest
from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.turns import Turn

RATE = 16_000
BLOCK_SECONDS = 60.0  # a long file is decoded, and resumed, a block at a time
WEIGHTS = Path(__file__).parent / "weights"

Samples = NDArray[np.float32]  # mono, at RATE
Vectors = NDArray[np.float32]
Loaded = TypeVar("Loaded")


class Runtime:
    """The device and the networks loaded on it. Nothing here changes a result."""

    def __init__(self, device: str = "auto", cores: int = 1) -> None:
        if device not in {"auto", "cpu", "cuda", "mps"}:
            raise ErcError(f"Unknown device {device!r}. Choose auto, cpu, cuda or mps.")
        self.requested_device = device
        self.cores = cores
        self.threads = cores  # lowered while decoding workers hold cores
        self._loaded: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @property
    def device(self) -> str:
        """The torch device. Every network asks for it before it runs, which also applies the thread count."""
        import torch

        torch.set_num_threads(self.threads)
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        if self.requested_device == "auto":
            return next(name for name, usable in available.items() if usable)
        if not available[self.requested_device]:
            raise ErcError(f"This build of torch finds no {self.requested_device} device. Use --device cpu or auto.")
        return self.requested_device

    def once(self, key: Hashable, load: Callable[[], Loaded]) -> Loaded:
        with self._lock:
            if key not in self._loaded:
                try:
                    self._loaded[key] = load()
                except (OSError, ValueError, SafetensorError) as error:
                    raise ErcError(
                        f"A model could not be loaded: {str(error).partition(chr(10))[0]} It needs safetensors "
                        "weights. If its download is damaged, remove it with `hf cache rm` and run again."
                    ) from error
            loaded: Loaded = self._loaded[key]
            return loaded

    def shipped(self, kind: Callable[[], Any], weights: Path) -> Any:
        """One of our own networks, ready to run."""
        from safetensors.torch import load_file

        def load() -> Any:
            network = kind()
            network.load_state_dict(load_file(weights))
            return network.to(device).eval()

        device = self.device
        return self.once((weights, device), load)


class Extractor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    version: ClassVar[int] = 1  # raise when a change of code alters the vectors

    def pinned(self) -> Self:
        """A copy that names the exact weights it will use."""
        return self

    def outdated(self) -> bool:
        """It was pinned to weights that this release no longer has."""
        return False

    def key_settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def feature_names(self) -> list[str] | None:
        return None


class TextExtractor(Extractor):
    reads_context: ClassVar[bool] = False
    language: str = "en"  # text known to be in another language is masked; "any" masks none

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


class VisualExtractor(Extractor):
    version: ClassVar[int] = 2
    crop_size: ClassVar[int]
    frames_per_second: float = Field(default=4.0, gt=0, le=60)
    detector_weights: Path | None = None  # a YuNet ONNX file, for OpenCV to run

    def key_settings(self) -> dict[str, Any]:
        """YuNet's builds differ a little, so the key says which one found the faces."""
        built_in = "yuface" if find_spec("yuface") else "opencv"
        detector = file_digest(self.detector_weights) if self.detector_weights else built_in
        return super().key_settings() | {"detector_weights": detector}

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        raise NotImplementedError
