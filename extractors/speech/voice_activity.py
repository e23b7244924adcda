"""Where there is speech, also of somebody much quieter than the rest."""

from collections.abc import Iterator, Sequence

import numpy as np

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE, Samples
from erc_pipeline.extractors.media.audio import NoTrackError, blocks
from erc_pipeline.extractors.media.levels import SILENCE, frame_levels
from erc_pipeline.extractors.speech.chunks import LONGEST_CHUNK, Gain, runs
from erc_pipeline.extractors.speech.sentences import Span

BLOCK = 64.0  # seconds
QUIET, TOO_FAINT = 3.5, 30.0  # 11 and 30 dB below a block's loud speech
QUIET_PERSON = 5.5  # gain times seconds: 13 dB down for a sentence, or 18 dB for a word


def loud_level(samples: Samples) -> float:
    levels = frame_levels(samples)
    return float(np.percentile(levels, 99)) if len(levels) else 0.0


def peak_levelled(samples: Samples) -> Samples:
    """The detector and Whisper both miss more in a quiet recording."""
    scaled: Samples = np.clip(samples * np.float32(0.15 / max(loud_level(samples), 10 * SILENCE)), -1, 1)
    return scaled


def speech_spans(source: AudioSource) -> list[Span]:
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(0.3, None, 100, LONGEST_CHUNK - 1, min_silence_duration_ms=250, speech_pad_ms=200)
    spans: list[Span] = []
    start = source.start or 0.0
    try:
        for block in blocks(source, BLOCK):
            for found in get_speech_timestamps(peak_levelled(block), options):
                first, last = start + found["start"] / RATE, start + found["end"] / RATE
                # Speech that runs over the edge of a block is one span.
                if spans and spans[-1][1] >= first == start and last - spans[-1][0] <= LONGEST_CHUNK:
                    first = spans.pop()[0]
                spans.append((round(first, 3), round(last, 3)))
            start += BLOCK
    except NoTrackError:
        return []
    return spans


def quiet_speech(source: AudioSource) -> list[Gain]:
    """Beside a loud voice, the detector and Whisper both pass over a quiet one. So search between the loud parts."""
    found: list[Gain] = []
    for number, block in enumerate(blocks(source, BLOCK)):
        spans, offset = list(between_loud_parts(block)), (source.start or 0.0) + number * BLOCK
        # Anybody's sentences trail off. Only a longer stretch, or a faint one by itself, is a sign of a quiet person.
        if any(gain * min(b - a, 1.2) > QUIET_PERSON and (b - a > 1 or alone) for (a, b, gain), alone in spans):
            found += [(round(offset + a, 3), round(offset + b, 3), round(gain, 1)) for (a, b, gain), _ in spans]
    return found


def between_loud_parts(block: Samples) -> Iterator[tuple[Gain, bool]]:
    """Each span of speech with the gain that makes it as loud, and whether pauses set it apart."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(0.5, None, 200, LONGEST_CHUNK - 1, min_silence_duration_ms=400, speech_pad_ms=200)
    if len(block) < RATE:
        return
    loud = loud_level(block)
    for start, end in runs(np.convolve(frame_levels(block) > loud / QUIET, np.ones(11), "same") == 0):
        sound = block[round(start * RATE) : round(end * RATE)]
        if end - start > 0.5 and loud_level(sound) > max(loud / TOO_FAINT, 10 * SILENCE):
            for span in get_speech_timestamps(peak_levelled(sound), options):
                gain = loud / max(loud_level(sound[span["start"] : span["end"]]), loud / TOO_FAINT)
                alone = span["start"] > 0 and span["end"] < len(sound)
                yield (start + span["start"] / RATE, start + span["end"] / RATE, gain), alone


def with_gains(samples: Samples, start: float, gains: Sequence[Gain]) -> Samples:
    factors = np.ones_like(samples)
    for first, last, gain in gains:
        factors[max(0, round((first - start) * RATE)) : max(0, round((last - start) * RATE))] *= gain
    return samples * factors
