"""Whisper's first encoder layers, run on an utterance's true length instead of 30 padded seconds."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.extractors.hub import pretrained


class EarlyEncoder(nn.Module):
    def __init__(self, folder: Path, layers: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.chosen = pretrained(folder, encoder_layers=max(layers), decoder_layers=0).encoder, layers

    def forward(self, log_mel: Tensor) -> Tensor:
        """(bands, frames) to (chosen layers, frames / 2, dim + units): each one's output and feed-forward units."""
        encoder, states = self.encoder, []
        x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(log_mel[None])))).mT
        x = x + encoder.embed_positions(torch.arange(x.shape[1], device=x.device))
        for number, layer in enumerate(encoder.layers, 1):
            before, x = x, layer(x, None)
            if number in self.chosen:
                # The layer does not return its units. In ONNX, this repeated work is done once.
                attended = before + layer.self_attn(layer.self_attn_layer_norm(before))[0]
                states.append(torch.cat([x, layer.activation_fn(layer.fc1(layer.final_layer_norm(attended)))], -1))
        return torch.cat(states)
