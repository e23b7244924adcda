"""Audio extractors."""

import warnings
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from erc_pipeline.extractors.base import RATE, AudioExtractor, Runtime, Samples, Vectors
from erc_pipeline.extractors.hub import Pretrained


@cache
def smile(feature_set: str) -> Any:
    import opensmile

    with warnings.catch_warnings(action="ignore"):  # the older sets are deprecated, and papers still use them
        return opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)


class OpenSmile(AudioExtractor):
    """The functionals of one of openSMILE's own feature sets."""

    feature_set: Literal[
        "ComParE_2016", "GeMAPSv01a", "GeMAPSv01b", "eGeMAPSv01a", "eGeMAPSv01b", "eGeMAPSv02",
        "emobase", "IS09", "IS10", "IS11", "IS12", "IS13",
    ] = "eGeMAPSv02"  # fmt: skip

    def measure(self, samples: Samples) -> Any:
        with warnings.catch_warnings(action="ignore"):  # too short a span gives NaN, which the stage masks
            return np.asarray(smile(self.feature_set)(samples, RATE), np.float32).ravel()

    def feature_names(self) -> list[str] | None:
        return list(smile(self.feature_set).feature_names)


class WhisperLayers(Pretrained, AudioExtractor):
    """Statistics over time of early Whisper encoder layers. It needs no openSMILE."""

    version: ClassVar[int] = 2
    layers: tuple[PositiveInt, ...] = (2,)

    def embed(self, measured: Any, runtime: Runtime) -> Vectors:
        from erc_pipeline.extractors.whisper_encoder import EarlyEncoder

        device = runtime.device
        key = ("whisper layers", self.model, self.revision, self.layers, device)
        return runtime.once(key, lambda: EarlyEncoder(self.folder(), self.layers, device)).statistics(measured)


class Voice(WhisperLayers, OpenSmile):
    """openSMILE's functionals, then the Whisper statistics."""

    def measure(self, samples: Samples) -> Any:
        return OpenSmile.measure(self, samples), samples

    def embed(self, measured: Any, runtime: Runtime) -> Vectors:
        functionals, samples = measured
        return np.concatenate([functionals, WhisperLayers.embed(self, samples, runtime)])

    def feature_names(self) -> list[str] | None:
        return None
