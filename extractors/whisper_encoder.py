"""Whisper's first encoder layers, run on an utterance's true length instead of 30 padded seconds.

They are written out so that transformers need not be imported, and a test holds them to its results.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.base import RATE, Samples, Vectors
from erc_pipeline.extractors.hub import settings_of
from erc_pipeline.extractors.levels import frame_levels
from erc_pipeline.extractors.linear import linear

LONGEST_PASS = 30 * RATE
WINDOW, HOP = 400, 160
HALF_HEARD = 0.03  # the level at which a frame counts half, so that pauses count little


def mel_filters(bands: int) -> Tensor:
    """Slaney's triangles of equal area, on a scale that is linear up to 1 kHz (15 mel): (bands, frequencies)."""
    mel = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), bands + 2)
    corners = np.where(mel < 15, mel * 200 / 3, 1000 * 6.4 ** ((mel - 15) / 27))
    frequencies = np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = [np.interp(frequencies, corners[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return torch.tensor(np.array(triangles) * 2 / (corners[2:] - corners[:-2])[:, None]).float()


def power_spectrogram(samples: Samples) -> Tensor:
    """(frequencies, frames)"""
    waves = torch.stft(torch.tensor(samples), WINDOW, HOP, window=torch.hann_window(WINDOW), return_complex=True)
    return waves[:, :-1].abs() ** 2


class EarlyEncoder:
    def __init__(self, folder: Path, layers: Sequence[int], device: str) -> None:
        config = settings_of(folder)
        if config.get("model_type") != "whisper":
            raise ErcError(f"{folder}: this is no Whisper model.")
        if max(layers) > config["encoder_layers"]:
            raise ErcError(f"This Whisper model has {config['encoder_layers']} layers, so it has no {max(layers)}.")
        wanted = ("conv", "embed_positions", *(f"layers.{index}." for index in range(max(layers))))
        with safe_open(folder / "model.safetensors", "pt") as stored:  # only these layers are read from disk
            names = {name.partition("encoder.")[2]: name for name in stored.keys()}  # noqa: SIM118 (not a dictionary)
            self.weights = {
                short: stored.get_tensor(name).to(device, torch.float32)
                for short, name in names.items()
                if short.startswith(wanted)
            }
        self.filters, self.heads = mel_filters(config["num_mel_bins"]), config["encoder_attention_heads"]
        self.layers, self.device = layers, device

    def part(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")

    def spectrogram(self, samples: Samples) -> Tensor:
        levels = (self.filters @ power_spectrogram(samples)).clamp(min=1e-10).log10()
        return (levels.clamp(min=levels.max() - 8) + 4) / 4

    def layer(self, index: int, x: Tensor) -> tuple[Tensor, Tensor]:
        """Its output, and its feed-forward units."""

        def mapped(name: str, value: Tensor) -> Tensor:
            return linear(value, *self.part(f"layers.{index}.{name}"))

        def normed(name: str, value: Tensor) -> Tensor:
            return functional.layer_norm(value, value.shape[-1:], *self.part(f"layers.{index}.{name}_layer_norm"))

        source = normed("self_attn", x)
        parts = (mapped(f"self_attn.{name}_proj", source) for name in "qkv")
        query, key, value = (torch.unflatten(one, -1, (self.heads, -1)).transpose(1, 2) for one in parts)
        heard = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = x + mapped("self_attn.out_proj", heard)
        units = functional.gelu(mapped("fc1", normed("final", x)))
        return x + mapped("fc2", units), units

    def states(self, samples: Samples) -> tuple[Tensor, Tensor]:
        """The chosen layers' outputs and units, each (layers, frames, dim)."""
        hidden = self.spectrogram(samples)[None].to(self.device)
        for name, stride in (("conv1", 1), ("conv2", 2)):
            hidden = functional.gelu(functional.conv1d(hidden, *self.part(name), stride, 1))
        hidden = (hidden.mT + self.weights["embed_positions.weight"][: hidden.shape[2]]).contiguous()
        outputs, activity = [], []
        for index in range(max(self.layers)):
            hidden, units = self.layer(index, hidden)
            if index + 1 in self.layers:
                outputs.append(hidden)
                activity.append(units)
        return torch.cat(outputs), torch.cat(activity)

    @torch.inference_mode()
    def statistics(self, samples: Samples) -> Vectors:
        """For each layer, its mean, its standard deviation, and the root of each unit's mean activity."""
        passes = np.array_split(samples, -(-len(samples) // LONGEST_PASS))
        outputs, units = (torch.cat(parts, 1) for parts in zip(*map(self.states, passes), strict=True))
        levels = torch.tensor(frame_levels(samples), device=self.device)
        heard = functional.pad(levels / (levels + HALF_HEARD), (0, outputs.shape[1] - len(levels)))
        heard /= heard.sum()
        return torch.cat([heard @ outputs, outputs.std(1), (heard @ units.relu()).sqrt()], 1).flatten().cpu().numpy()
