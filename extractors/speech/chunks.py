"""Spans of speech, grouped into what Whisper takes at once."""

from collections.abc import Sequence

import numpy as np

from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.levels import FRAME
from erc_pipeline.extractors.speech.sentences import Span

LONGEST_CHUNK = 28.0  # Whisper takes 30 s at once
LONGEST_PAUSE = 4.0  # within a chunk; Whisper invents words in longer ones
FRAMES_PER_SECOND = RATE // FRAME

Gain = tuple[float, float, float]  # start, end, and the factor for the sound between them


def chunks_of(spans: list[Span]) -> list[list[Span]]:
    """Group spans of speech into stretches that Whisper can take at once."""
    chunks: list[list[Span]] = []
    for start, end in spans:
        if chunks and end - chunks[-1][0][0] <= LONGEST_CHUNK and start - chunks[-1][-1][1] <= LONGEST_PAUSE:
            chunks[-1].append((start, end))
        else:
            chunks.append([(start, end)])
    return chunks


def regained(spans: Sequence[Span], gains: Sequence[Gain]) -> list[Span]:
    """The speech with what is raised, and without what is muted. No span is longer than Whisper takes."""
    speech = np.zeros(round(100 * max(span[1] for span in (*spans, *gains))) + 1, bool)
    for start, end, *gain in (*spans, *sorted(gains, key=lambda gain: -gain[2])):
        speech[round(100 * start) : round(100 * end)] = gain != [0]
    # A long span stays cut where the detector cut it.
    edges = np.array([edge for span in spans for edge in span])
    found = []
    for start, end in runs(speech, 100):
        while end - start > LONGEST_CHUNK:
            cut = float(
                max(edges[(edges > start) & (edges < start + LONGEST_CHUNK)], default=start + LONGEST_CHUNK - 1)
            )
            found.append((start, cut))
            start = cut
        found += [(start, end)] if end - start > 0.25 else []
    return found


def runs(frames: np.ndarray, per_second: int = FRAMES_PER_SECOND) -> list[Span]:
    edges = np.flatnonzero(np.diff(frames, prepend=False, append=False)) / per_second
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
