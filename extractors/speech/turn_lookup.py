"""Who speaks in a span, given everybody's turns."""

from collections.abc import Sequence

import numpy as np

from erc_pipeline.core.records import Cue


class TurnLookup:
    def __init__(self, turns: Sequence[Cue]) -> None:
        self.turns = turns
        self.starts = np.array([turn.start for turn in turns], float)
        self.ends = np.array([turn.end for turn in turns], float)
        self.speakers = np.array([turn.speaker for turn in turns], str)

    def overlaps(self, start: float, end: float) -> np.ndarray:
        """Seconds shared with each turn; less than zero, the distance to it."""
        return np.asarray(np.minimum(self.ends, end) - np.maximum(self.starts, start))

    def turn(self, start: float, end: float) -> Cue:
        """A turn of whoever speaks most in the span, or else of whoever speaks nearest to it."""
        overlaps = self.overlaps(start, end)
        within = np.flatnonzero(overlaps > 0)
        if not len(within):
            return self.turns[int(overlaps.argmax())]
        speakers = self.speakers[within]
        return self.turns[int(within[((speakers[:, None] == speakers) @ overlaps[within]).argmax()])]

    def speaker(self, start: float, end: float) -> str | None:
        return self.turn(start, end).speaker if self.turns else None
