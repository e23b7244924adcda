"""Emotion recognition in conversation, from raw video, audio and transcripts."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from erc_pipeline.core import __version__

if TYPE_CHECKING:
    from erc_pipeline.api import Pipeline
    from erc_pipeline.core.errors import ErcError
    from erc_pipeline.core.results import LabelledUtterance
    from erc_pipeline.workflows.label import LabelResult
    from erc_pipeline.workflows.live import Live

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# oneDNN, and torch around it, each keep 1,024 kernels, and every length of utterance makes new ones.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

__all__ = ["ErcError", "LabelResult", "LabelledUtterance", "Live", "Pipeline", "__version__"]
_HOMES = {
    "Pipeline": "api",
    "ErcError": "core.errors",
    "Live": "workflows.live",
    "LabelResult": "workflows.label",
    "LabelledUtterance": "core.results",
}


def __getattr__(name: str) -> object:
    # On first use, so that `--help` and the decoding workers start quickly.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
