"""The device, and the networks that are loaded on it. Nothing here changes a result."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.ledger import user_folder
from erc_pipeline.core.networks.conversion import ONNX_FILE, Blueprint, Network, converted, export, in_onnx, in_torch

Loaded = TypeVar("Loaded")


class Runtime:
    def __init__(self, device: str = "auto", cores: int = 1, spare_folders: Sequence[Path] = ()) -> None:
        """Converted copies go to the user's cache folder, or to a spare one if that cannot be written."""
        if device not in {"auto", "cpu", "cuda", "mps"}:
            raise ErcError(f"Unknown device {device!r}. Choose auto, cpu, cuda or mps.")
        self.requested_device, self.cores = device, cores
        self.stores = [folder / "converted" for folder in (user_folder(), *spare_folders)]
        self._loaded: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @property
    def device(self) -> str:
        """The torch device. Asking for it also gives torch its thread count."""
        import torch

        torch.set_num_threads(self.cores)
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        if self.requested_device == "auto":
            return next(name for name, usable in available.items() if usable)
        if not available[self.requested_device]:
            raise ErcError(f"This build of torch finds no {self.requested_device} device. Use --device cpu or auto.")
        return self.requested_device

    @cached_property
    def on_cpu(self) -> bool:
        """Where the options or the build of torch settle it, torch is not imported."""
        from importlib.metadata import version

        settled = self.requested_device == "cpu" or (self.requested_device == "auto" and "+cpu" in version("torch"))
        return settled or self.device == "cpu"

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

    def network(self, blueprint: Blueprint, convert: bool = True) -> Network:
        """On the CPU, a copy converted to ONNX. On a GPU, or if it does not convert, the library's own module."""

        def load() -> Network:
            if convert and self.on_cpu:
                file = converted(self.stores, blueprint.name, blueprint.key, partial(export, blueprint)) / ONNX_FILE
                if file.exists():
                    return in_onnx(file, self.cores, blueprint.int8)
            return in_torch(blueprint.build().to(self.device))

        return self.once((blueprint.key, convert), load)
