"""Make an utterance's sound independent of how it was recorded: its gain, and the silence around it."""

import numpy as np

from erc_pipeline.core.records import Missing
from erc_pipeline.extractors.base import RATE, Samples

FRAME = RATE // 50
SHORTEST_SECONDS = 0.1
SILENCE = 3e-5  # one step of 16-bit audio
TARGET_LEVEL = 0.1
PEAK = 0.999  # openSMILE converts to 16 bits without clipping, so 1.0 would wrap around


def frame_levels(samples: Samples) -> Samples:
    """Root mean square of every 20 ms, along the last axis."""
    whole = samples.shape[-1] // FRAME
    frames = samples[..., : whole * FRAME].reshape(*samples.shape[:-1], whole, FRAME)
    levels: Samples = frames.std(-1)
    return levels


def inaudible(samples: Samples) -> Missing | None:
    if len(samples) < SHORTEST_SECONDS * RATE:
        return Missing("shorter than 100 ms")
    return Missing("silent") if frame_levels(samples).max() < SILENCE else None


def levelled(samples: Samples) -> Samples | Missing:
    if reason := inaudible(samples):
        return reason
    levels = frame_levels(samples)
    loud = np.flatnonzero(levels > levels.max() / 30)
    kept = samples[max(0, loud[0] - 5) * FRAME : (loud[-1] + 6) * FRAME]
    gain = TARGET_LEVEL / np.sqrt(np.mean(levels[loud] ** 2))
    scaled: Samples = np.clip(kept * gain, -PEAK, PEAK)
    return scaled
