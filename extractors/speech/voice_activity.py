"""Where there is speech, and whether each channel of a call has a speaker of its own."""

import numpy as np

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE, Samples
from erc_pipeline.extractors.media.audio import NoTrackError, blocks
from erc_pipeline.extractors.media.levels import FRAME, SILENCE, frame_levels
from erc_pipeline.extractors.speech.sentences import Span

BLOCK = 64.0  # seconds
LONGEST_CHUNK = 28.0  # Whisper takes 30 s at once
LONGEST_PAUSE = 4.0  # within a chunk; Whisper invents words in longer ones
APART = 4.0  # 12 dB between the channels


def peak_levelled(samples: Samples) -> Samples:
    """The detector and Whisper both miss more in a quiet recording."""
    levels = frame_levels(samples)
    loud = float(np.percentile(levels, 99)) if len(levels) else 0.0
    scaled: Samples = np.clip(samples * np.float32(0.15 / max(loud, 10 * SILENCE)), -1, 1)
    return scaled


def speech_spans(source: AudioSource) -> list[Span]:
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(0.3, None, 100, LONGEST_CHUNK - 1, min_silence_duration_ms=250, speech_pad_ms=200)
    spans: list[Span] = []
    start = source.start or 0.0
    try:
        for block in blocks(source, BLOCK):
            for found in get_speech_timestamps(peak_levelled(block[0]), options):
                first, last = start + found["start"] / RATE, start + found["end"] / RATE
                # Speech that runs over the edge of a block is one span.
                if spans and spans[-1][1] >= first == start and last - spans[-1][0] <= LONGEST_CHUNK:
                    first = spans.pop()[0]
                spans.append((round(first, 3), round(last, 3)))
            start += BLOCK
    except NoTrackError:
        return []
    return spans


def chunks_of(spans: list[Span]) -> list[list[Span]]:
    """Group spans of speech into stretches that Whisper can take at once."""
    chunks: list[list[Span]] = []
    for start, end in spans:
        if chunks and end - chunks[-1][0][0] <= LONGEST_CHUNK and start - chunks[-1][-1][1] <= LONGEST_PAUSE:
            chunks[-1].append((start, end))
        else:
            chunks.append([(start, end)])
    return chunks


def channel_turns(source: AudioSource) -> list[tuple[float, float, int]]:
    """(start, end, channel) for a call with one speaker on each channel. For any other recording, nothing."""
    parts = []
    for block in blocks(source, BLOCK, stereo=True):
        parts.append(frame_levels(block))
        if len(parts) == 1 and np.ptp(parts[0], axis=0).sum() < 0.1 * parts[0].max(0).sum():
            return []  # ordinary stereo; no need to decode the rest
    if not parts or not parts[0].size:
        return []
    levels = np.concatenate(parts, 1)  # (2, frames)
    active = levels.max(0) > max(SILENCE, np.percentile(levels.max(0), 98) / 10)
    leads = (levels > APART * levels[::-1]) & active
    if leads.sum() < 0.7 * active.sum() or leads.sum(1).min() <= 0.02 * active.sum():
        return []
    return sorted((start, end, channel) for channel in (0, 1) for start, end in runs(leads[channel]))


def runs(frames: np.ndarray) -> list[Span]:
    edges = np.flatnonzero(np.diff(frames, prepend=False, append=False)) * FRAME / RATE
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
