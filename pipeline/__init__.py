"""Emotion recognition in conversation, from raw video, audio and transcripts."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from erc_pipeline.api import Pipeline
    from erc_pipeline.errors import ErcError
    from erc_pipeline.results import LabelledUtterance, LabelResult

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# oneDNN, and torch around it, each keep 1,024 kernels. Every length of utterance makes new ones: 0.7 GB in all.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

__version__ = "0.1.0"
__all__ = ["ErcError", "LabelResult", "LabelledUtterance", "Pipeline"]
_HOMES = {"Pipeline": "api", "ErcError": "errors", "LabelResult": "results", "LabelledUtterance": "results"}


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and the decoding workers start quickly.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
