"""Where an utterance's sound and picture are. Times are seconds on a player's clock."""

from pathlib import Path
from typing import NamedTuple

from erc_pipeline.limits import MAX_UTTERANCE_SECONDS


class AudioSource(NamedTuple):
    file: Path
    start: float | None = None  # None is the start of the file
    end: float | None = None  # None is its end
    channel: int | None = None  # None mixes all channels
    track: int | None = None  # None is the default track


class VideoSource(NamedTuple):
    file: Path
    start: float | None = None
    end: float | None = None
    region: tuple[float, float] = (0.0, 1.0)  # left and right edges, as shares of the width


class Missing(NamedTuple):
    """Stands where a result would, with the reason why there is none."""

    reason: str

    @staticmethod
    def too_long() -> "Missing":
        return Missing(f"longer than the limit of {MAX_UTTERANCE_SECONDS:.0f} s for one utterance")
