"""What happens to a voice outside the studio: rooms, noise, music, babble, telephones and codecs."""

import io
from collections.abc import Sequence

import av
import numpy as np
from scipy import signal

from erc_pipeline.extractors.base import RATE, Samples

CODECS = [
    ("libopus", "ogg", 16_000),
    ("libopus", "ogg", 32_000),
    ("libmp3lame", "mp3", 32_000),
    ("aac", "adts", 48_000),
]


def encoded(samples: Samples, codec: str, container_format: str, bit_rate: int) -> bytes:
    data = io.BytesIO()
    with av.open(data, "w", container_format) as container:
        stream = container.add_stream(codec, RATE, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return data.getvalue()


def through_codec(samples: Samples, rng: np.random.Generator) -> Samples:
    resampler = av.AudioResampler("fltp", "mono", RATE)
    with av.open(io.BytesIO(encoded(samples, *CODECS[rng.integers(len(CODECS))]))) as container:
        parts = [part.to_ndarray()[0] for frame in container.decode(audio=0) for part in resampler.resample(frame)]
    return np.concatenate(parts)


def reverberant(samples: Samples, rng: np.random.Generator) -> Samples:
    length = int(rng.uniform(0.15, 0.7) * RATE)
    tail = rng.standard_normal(length) * np.exp(-6.9 * np.arange(length) / length)
    tail *= rng.uniform(0.2, 0.8) / np.linalg.norm(tail)
    tail[0] = 1
    return signal.fftconvolve(samples, tail)[: len(samples)]


def mixed(samples: Samples, other: Samples, decibels_below: float) -> Samples:
    return samples + other * samples.std() / other.std() * 10 ** (-decibels_below / 20)


def telephoned(samples: Samples) -> Samples:
    return signal.sosfilt(signal.butter(4, (250, 3600), "bandpass", fs=RATE, output="sos"), samples)


def noise(length: int, rng: np.random.Generator) -> Samples:
    return signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.standard_normal(length))


def music(length: int, rng: np.random.Generator) -> Samples:
    time, beat = np.arange(length) / RATE, rng.uniform(0.25, 0.6)
    roots = rng.choice([0, 3, 5, 7, 10], int(time[-1] / beat) + 1)[(time / beat).astype(int)]
    notes = [110 * 2 ** ((roots + step) / 12) * overtone for step in (0, 7, 16) for overtone in (1, 2, 3)]
    return sum(np.sin(2 * np.pi * note * time) for note in notes) * np.exp(-3 * (time % beat))


def babble(length: int, voices: Sequence[Samples], rng: np.random.Generator) -> Samples:
    """Many voices at once, pulsing about five times a second as an audience's laughter does."""
    time = np.arange(length) / RATE
    crowd = [np.resize(np.roll(voices[rng.integers(len(voices))], rng.integers(RATE)), length) for _ in range(8)]
    return sum(one * (1 + np.sin(2 * np.pi * rng.uniform(4, 6) * time + rng.uniform(0, 6))) for one in crowd)


def degraded(samples: Samples, voices: Sequence[Samples], rng: np.random.Generator) -> Samples:
    # A change of speed makes a slightly different speaker.
    x = signal.resample_poly(samples, 20, rng.integers(19, 22))
    if rng.random() < 0.5:
        x = reverberant(x, rng)
    if rng.random() < 0.75:
        kind = rng.integers(3)
        other = babble(len(x), voices, rng) if kind == 0 else (noise, music)[kind - 1](len(x), rng)
        x = mixed(x, other, rng.uniform(8, 30))
    if rng.random() < 0.2:
        x = telephoned(x)
    x = np.clip(x * 10 ** (rng.uniform(-20, 6) / 20), -1, 1).astype(np.float32)
    return through_codec(x, rng) if rng.random() < 0.7 else x
