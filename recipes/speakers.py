"""Fine-tune Resemblyzer's speaker encoder for short turns, and write extractors/weights/speakers.safetensors.

pip download --no-deps --dest runs Resemblyzer==0.1.4
python recipes/speakers.py DATA

The encoder as published is given five seconds of a voice. Ours starts from its weights, and learns to give that answer
from as little as half a second. The voices are actors and television, each made into many by changes of pitch, throat
and room. No recording on which speakers are measured is among them.
"""

import io
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from corpora import RUNS, training_recordings
from degrade import babble, mixed, noise, reverberant, telephoned
from safetensors.torch import save_file
from scipy import signal
from torch import Tensor
from torch.nn import functional

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE, Samples
from erc_pipeline.extractors.media.audio import read_spans
from erc_pipeline.extractors.media.levels import levelled
from erc_pipeline.extractors.speech.speaker_embedding import SPEAKER_WEIGHTS
from erc_pipeline.extractors.speech.speaker_network import (
    BANDS,
    PIECE,
    SIZE,
    SpeakerNetwork,
    at_speech_level,
    band_filters,
    power_spectrogram,
)

WHEEL = RUNS / "Resemblyzer-0.1.4-py3-none-any.whl"
SHARES = {"ravdess": 0.28, "crema-d-audio": 0.34, "javanese-video": 0.1, "tv-clips": 0.28}
VOICES, FRAMES = 8000, 3 * PIECE
STEPS, BATCH, LEARNING_RATE = 1400, 32, 3e-4


def published() -> SpeakerNetwork:
    """The package needs a compiler, so its weights are read from the wheel."""
    stored = io.BytesIO(zipfile.ZipFile(WHEEL).read("resemblyzer/pretrained.pt"))
    network = SpeakerNetwork()
    network.load_state_dict(torch.load(stored, "cpu", weights_only=True)["model_state"], strict=False)
    torch.nn.init.zeros_(network.attention.weight)
    return network


def people(data: Path) -> dict[str, list[list[Samples]]]:
    """For each corpus, each person's recordings. A television clip stands for one person."""
    files = {
        corpus: [list(clips) for _, clips in table.groupby("actor").path]
        for corpus, table in training_recordings(data).groupby("corpus")
        if corpus in SHARES
    }
    files["tv-clips"] = [[file] for file in sorted((data / "tv-clips").glob("*.mp4"))]
    return {
        corpus: [[levelled(read_spans([AudioSource(Path(file))])[0]) for file in one] for one in everyone]
        for corpus, everyone in files.items()
    }


def altered(recordings: Sequence[Samples], crowd: Sequence[Samples], rng: np.random.Generator) -> Tensor:
    """Five seconds of somebody new: (frames, bands)."""
    chosen = [recordings[index] for index in rng.integers(len(recordings), size=8)]
    x = np.concatenate([one[rng.integers(max(1, len(one) - 2 * RATE)) :][: 2 * RATE] for one in chosen])
    x = signal.resample_poly(np.resize(x, 6 * RATE), 20, rng.integers(17, 25))
    x = reverberant(x, rng) if rng.random() < 0.4 else x
    x = telephoned(x) if rng.random() < 0.15 else x
    other, least = (babble(len(x), crowd, rng), 18) if rng.random() < 0.33 else (noise(len(x), rng), 10)
    x = mixed(x, other, rng.uniform(least, least + 30))
    # Stretching the spectrum's envelope moves the formants and leaves the pitch.
    levels = power_spectrogram(x.astype(np.float32)).T[:FRAMES].clamp(min=1e-12).log()
    envelope = functional.avg_pool1d(levels, 9, 1, 4, count_include_pad=False)
    places = (torch.arange(levels.shape[1]) * float(np.exp(rng.normal(0, 0.06)))).clamp(max=levels.shape[1] - 1.01)
    levels += torch.lerp(envelope[:, places.long()], envelope[:, places.long() + 1], places.frac()) - envelope
    microphone = np.exp(np.interp(np.arange(BANDS), np.linspace(0, BANDS - 1, 6), rng.normal(0, 0.6, 6)))
    return levels.exp() @ band_filters() * torch.tensor(microphone).float()


@torch.no_grad()
def targets(network: SpeakerNetwork, voices: Tensor) -> Tensor:
    """Each voice's embedding. Also sets the projection, which plays down what varies within a voice."""
    pieces = voices.unfold(1, PIECE, 2 * PIECE // 3).mT
    pooled = torch.cat([network.pooled(at_speech_level(part)) for part in pieces.flatten(0, 1).split(128)])
    pooled = pooled.view(len(voices), -1, pooled.shape[1])
    variances, directions = torch.linalg.eigh((pooled - pooled.mean(1, keepdim=True)).flatten(0, 1).T.cov())
    whitening = directions / (1 + variances / variances.mean() / 3).sqrt()
    means = pooled.mean(1) @ whitening
    network.projection.weight.copy_((whitening @ torch.linalg.eigh(means.T @ means)[1][:, -SIZE:]).T)
    network.projection.bias.zero_()
    return functional.normalize(functional.normalize(network.projection(pooled), dim=-1).mean(1), dim=-1)


def fine_tune(network: SpeakerNetwork, voices: Tensor, rng: np.random.Generator) -> None:
    wanted = targets(network, voices)
    rates = {"lstm": 1, "linear": 1, "attention": 10, "projection": 0.3}
    optimizer = torch.optim.Adam(
        {"params": part.parameters(), "lr": LEARNING_RATE * rates[name]} for name, part in network.named_children()
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1 - step / STEPS))
    for step in range(STEPS):
        chosen, length = torch.randint(len(voices), (BATCH,)), rng.choice([50, 80, 120, PIECE, PIECE])
        pieces = torch.stack([voices[index, rng.integers(FRAMES - length) :][:length] for index in chosen])
        likeness = network(at_speech_level(pieces) * (0.3 * torch.randn(BATCH, 1, 1)).exp()) @ wanted.T
        loss = 1 - likeness[range(BATCH), chosen].mean() + 0.05 * functional.cross_entropy(30 * likeness, chosen)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        schedule.step()
        print(f"\rstep {step + 1} of {STEPS}: loss {loss.item():.3f}", end="", flush=True)


def main(data: Path) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # the gradients of early frames are tiny, and would be slow
    rng, network, known = np.random.default_rng(0), published(), people(data)
    crowd = [recording for everyone in known.values() for one in everyone for recording in one]
    corpora = rng.choice(list(SHARES), VOICES, p=list(SHARES.values()))
    voices = [altered(known[corpus][rng.integers(len(known[corpus]))], crowd, rng) for corpus in corpora]
    fine_tune(network, torch.stack(voices), rng)
    save_file({name: value.half().contiguous() for name, value in network.state_dict().items()}, SPEAKER_WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
