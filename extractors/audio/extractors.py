"""Audio extractors."""

import locale
import math
import os
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import digest, library_version
from erc_pipeline.core.networks.conversion import Blueprint, Network
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Vectors
from erc_pipeline.extractors.base import RATE, AudioExtractor, Samples
from erc_pipeline.extractors.hub import Pretrained, pretrained, settings_of
from erc_pipeline.extractors.media.levels import frame_levels
from erc_pipeline.extractors.pooling import PooledEncoder

if TYPE_CHECKING:
    from torch import nn

LONGEST_PIECE = 30 * RATE
HALF_WEIGHT_LEVEL = 0.03  # a frame this loud counts half, so that pauses count little


@cache
def smile(feature_set: str) -> Any:
    import opensmile

    # Its wrapper encodes the paths of its own settings as ASCII, and so fails when it is installed under "José".
    opensmile.core.lib.bytes = lambda text, _: text.encode(
        locale.getencoding() if os.name == "nt" else "utf-8", "surrogateescape"
    )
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

    def versions(self) -> dict[str, object]:
        return super().versions() | library_version("opensmile")

    def feature_names(self) -> list[str] | None:
        return list(smile(self.feature_set).feature_names)


class WhisperLayers(Pretrained, AudioExtractor):
    """For each chosen encoder layer: its mean, its standard deviation, and the root of each unit's mean activity."""

    version: ClassVar[int] = 2
    imports: ClassVar[tuple[str, ...]] = ("faster_whisper", "onnxruntime")
    layers: tuple[PositiveInt, ...] = (2,)

    def load(self, runtime: Runtime) -> tuple[Any, Network, int]:
        """The front end, the network, and the size of a layer's output."""
        from faster_whisper.feature_extractor import FeatureExtractor

        config = settings_of(folder := self.folder())
        if config.get("model_type") != "whisper":
            raise ErcError(f"{self.model} is not a Whisper model.")
        if max(self.layers) > config["encoder_layers"]:
            raise ErcError(f"{self.model} has {config['encoder_layers']} layers, so it has no {max(self.layers)}.")

        def build() -> "nn.Module":
            from erc_pipeline.extractors.audio.whisper_encoder import EarlyEncoder

            return EarlyEncoder(folder, self.layers)

        def example(size: int) -> dict[str, np.ndarray]:
            return {"log_mel": np.eye(config["num_mel_bins"], 25 * size, dtype=np.float32)}

        key = digest(self.model, self.revision, self.layers, WhisperLayers.version)
        network = runtime.network(Blueprint(f"the first layers of {self.model}", key, build, example))
        return FeatureExtractor(config["num_mel_bins"]), network, config["d_model"]

    def embed(self, measured: Any, runtime: Runtime) -> Vectors:
        log_mel, network, dim = runtime.once(self, lambda: self.load(runtime))
        pieces = np.array_split(measured, math.ceil(len(measured) / LONGEST_PIECE))
        states = np.concatenate([network(log_mel=log_mel(piece, padding=0)) for piece in pieces], 1)
        outputs, units = states[..., :dim], states[..., dim:].clip(0)  # (layers, frames, size)
        levels = frame_levels(measured)[: states.shape[1]]
        weights = np.pad(levels / (levels + HALF_WEIGHT_LEVEL), (0, states.shape[1] - len(levels)))
        weights /= weights.sum()
        return np.concatenate([weights @ outputs, outputs.std(1, ddof=1), np.sqrt(weights @ units)], 1).ravel()


class TransformerAudio(PooledEncoder, AudioExtractor):
    """Any Hugging Face encoder of sound, such as wav2vec2, HuBERT or WavLM, pooled over time."""

    def load(self, device: str) -> tuple[Any, Any]:
        from transformers import AutoFeatureExtractor

        front_end = self.processor(AutoFeatureExtractor, "sound")
        if not hasattr(front_end, "sampling_rate"):
            raise ErcError(f"{self.model} is no encoder of sound.")
        network = pretrained(self.folder())
        return front_end, (network.get_encoder() if network.config.is_encoder_decoder else network).to(device)

    def embed(self, measured: Any, runtime: Runtime) -> Vectors:
        from scipy.signal import resample_poly

        front_end, network = runtime.once(self, lambda: self.load(runtime.device))
        rate, padded_length = front_end.sampling_rate, getattr(front_end, "n_samples", None)
        # A spectrogram Transformer drops whatever lies past its `max_length` frames of 10 ms.
        longest = min(LONGEST_PIECE, getattr(front_end, "max_length", math.inf) * RATE / 100)
        pieces = []
        for piece in np.array_split(measured, math.ceil(len(measured) / longest)):
            samples = resample_poly(piece, rate, RATE)
            states = self.hidden_states(network, front_end(samples, sampling_rate=rate, return_tensors="pt"))
            share = len(samples) / (padded_length or len(samples))  # Whisper pads to 30 s
            pieces.append([layer[0, : math.ceil(share * layer.shape[1])] for layer in states])
        return self.pooled([np.concatenate(layer) for layer in zip(*pieces, strict=True)])


class Voice(WhisperLayers, OpenSmile):
    """openSMILE's functionals, then the Whisper statistics."""

    def measure(self, samples: Samples) -> Any:
        return OpenSmile.measure(self, samples), samples

    def embed(self, measured: Any, runtime: Runtime) -> Vectors:
        functionals, samples = measured
        return np.concatenate([functionals, WhisperLayers.embed(self, samples, runtime)])

    def feature_names(self) -> list[str] | None:
        return None
