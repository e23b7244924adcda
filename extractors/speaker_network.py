"""A small network that tells whose voice a moment of speech is in. `recipes/speakers.py` trains it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.extractors.base import RATE, Samples
from erc_pipeline.extractors.whisper_encoder import HOP, WINDOW, mel_filters, power_spectrogram

BANDS, HIDDEN, SIZE = 40, 256, 96
PIECE = round(1.6 * RATE / HOP)  # the most frames that it hears at once
RUMBLE = 100  # Hz; in a meeting room, more energy may lie below this than in the voice
LOUD_FRAME = 4.0  # the power that it expects of speech


def band_filters() -> Tensor:
    """(frequencies, bands)"""
    passed: Tensor = 1 / (1 + (RUMBLE / torch.fft.rfftfreq(WINDOW, 1 / RATE)) ** 4)
    return (mel_filters(BANDS) * passed).T


def at_speech_level(pieces: Tensor) -> Tensor:
    power = pieces.sum(2, keepdim=True)
    loud = power >= power.amax(1, keepdim=True) / 900
    return pieces * LOUD_FRAME * loud.sum(1, keepdim=True) / ((power * loud).sum(1, keepdim=True) + 1e-12)


class SpeakerNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(BANDS, HIDDEN, 3, batch_first=True)
        self.linear = nn.Linear(HIDDEN, HIDDEN)
        self.attention = nn.Linear(HIDDEN, 1)
        self.projection = nn.Linear(HIDDEN, SIZE)
        self.filters = band_filters()

    def pooled(self, pieces: Tensor) -> Tensor:
        """Later frames count for more, since more has been heard by then."""
        states = self.lstm(pieces)[0][:, 3::4]
        heard = torch.arange(1, states.shape[1] + 1, device=states.device)[:, None]
        weights: Tensor = (self.attention(states) + 2 * heard.log()).softmax(1)
        return (weights * functional.normalize(self.linear(states).relu(), dim=-1)).sum(1)

    def forward(self, pieces: Tensor) -> Tensor:
        """(pieces, frames, bands), at speech level, to prints of length one: (pieces, SIZE)."""
        return functional.normalize(self.projection(self.pooled(pieces)), dim=-1)

    @torch.inference_mode()
    def prints(self, samples: Samples) -> Tensor:
        """One for each half-overlapping piece, evenly spread. Those of faint pieces are shorter than one."""
        bands = power_spectrogram(samples).T @ self.filters
        spare = max(0, len(bands) - PIECE)
        starts = torch.linspace(0, spare, 1 + math.ceil(2 * spare / PIECE)).int()
        pieces = torch.stack([bands[start : start + PIECE] for start in starts]).to(self.linear.weight.device)
        levels = pieces.sum(2).sqrt().mean(1, keepdim=True)
        prints: Tensor = self(at_speech_level(pieces))
        return prints * (2 * levels / (levels.max() + 1e-12)).clamp(max=1)
