"""A small network that tells whose voice a moment of speech is in. `recipes/speakers.py` trains it."""

import math

import torch
from faster_whisper.feature_extractor import FeatureExtractor
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.extractors.base import RATE, Samples

WINDOW, HOP = 400, 160
BANDS, HIDDEN, SIZE = 40, 256, 96
PIECE = round(1.6 * RATE / HOP)  # the most frames in one input
RUMBLE = 100  # Hz; in a meeting room, more energy may lie below this than in the voice
LOUD_FRAME = 4.0  # the power that it expects of speech


def power_spectrogram(samples: Samples) -> Tensor:
    """(frequencies, frames)"""
    waves = torch.stft(torch.tensor(samples), WINDOW, HOP, window=torch.hann_window(WINDOW), return_complex=True)
    return waves[:, :-1].abs() ** 2


def band_filters() -> Tensor:
    """(frequencies, bands)"""
    passed: Tensor = 1 / (1 + (RUMBLE / torch.fft.rfftfreq(WINDOW, 1 / RATE)) ** 4)
    return (torch.tensor(FeatureExtractor.get_mel_filters(RATE, WINDOW, BANDS)).float() * passed).T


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
        """Later frames count for more, since the LSTM has read more by then."""
        states = self.lstm(pieces)[0][:, 3::4]
        frames_read = torch.arange(1, states.shape[1] + 1, device=states.device)[:, None]
        weights: Tensor = (self.attention(states) + 2 * frames_read.log()).softmax(1)
        return (weights * functional.normalize(self.linear(states).relu(), dim=-1)).sum(1)

    def forward(self, pieces: Tensor) -> Tensor:
        """(pieces, frames, bands), at speech level, to embeddings of length one: (pieces, SIZE)."""
        return functional.normalize(self.projection(self.pooled(pieces)), dim=-1)

    @torch.inference_mode()
    def embed(self, samples: Samples) -> Tensor:
        """One for each half-overlapping piece, evenly spread. Those of faint pieces are shorter than one."""
        bands = power_spectrogram(samples).T @ self.filters
        spare = max(0, len(bands) - PIECE)
        starts = torch.linspace(0, spare, 1 + math.ceil(2 * spare / PIECE)).int()
        pieces = torch.stack([bands[start : start + PIECE] for start in starts]).to(self.linear.weight.device)
        levels = pieces.sum(2).sqrt().mean(1, keepdim=True)
        embeddings: Tensor = self(at_speech_level(pieces))
        return embeddings * (2 * levels / (levels.max() + 1e-12)).clamp(max=1)
