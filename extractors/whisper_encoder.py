"""Whisper's first encoder layers, run on an utterance's true length instead of 30 padded seconds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch.nn import functional
from transformers import WhisperConfig, WhisperFeatureExtractor
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.base import RATE, Samples, Vectors

LONGEST_PASS = 30 * RATE


class EarlyEncoder:
    def __init__(self, folder: Path, layers: Sequence[int], device: str) -> None:
        config = WhisperConfig.from_pretrained(folder)
        if max(layers) > config.encoder_layers:
            raise ErcError(f"This Whisper model has {config.encoder_layers} layers, so layer {max(layers)} is not one.")
        config.encoder_layers = max(layers)
        config._attn_implementation = "sdpa"
        with torch.device("meta"):
            self.network = WhisperEncoder(config)
        # Only these layers are read from disk.
        with safe_open(folder / "model.safetensors", "pt") as stored:
            weights = {name: stored.get_tensor(f"model.encoder.{name}").float() for name in self.network.state_dict()}
        self.network.load_state_dict(weights, assign=True)
        self.network.to(device).eval()
        self.spectrogram = WhisperFeatureExtractor.from_pretrained(folder)
        self.layers, self.device = layers, device

    def states(self, samples: Samples) -> torch.Tensor:
        """(layers, frames, dim)"""
        mel = self.spectrogram(samples, sampling_rate=RATE, padding="longest", return_tensors="pt").input_features
        hidden = functional.gelu(self.network.conv2(functional.gelu(self.network.conv1(mel.to(self.device))))).mT
        hidden = hidden + self.network.embed_positions.weight[: hidden.shape[1]]
        kept = []
        for number, layer in enumerate(self.network.layers, 1):
            hidden = layer(hidden, None)
            if number in self.layers:
                kept.append(hidden)
        return torch.cat(kept)

    @torch.inference_mode()
    def statistics(self, samples: Samples) -> Vectors:
        """For each layer, the mean and then the standard deviation over time."""
        passes = np.array_split(samples, -(-len(samples) // LONGEST_PASS))
        states = torch.cat([self.states(one) for one in passes], 1)
        return torch.cat([states.mean(1), states.std(1)], 1).flatten().cpu().numpy()
