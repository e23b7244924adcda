"""Any audio track as 16 kHz samples on a player's clock."""

import math
from collections.abc import Iterator, Sequence

import av
import numpy as np

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.limits import MAX_UTTERANCE_SECONDS
from erc_pipeline.core.records import AudioSource, Missing
from erc_pipeline.extractors.base import BLOCK_SECONDS, RATE, Samples
from erc_pipeline.extractors.media.containers import audio_stream, frames_from, opened
from erc_pipeline.extractors.media.mixing import Frames, is_surround, one_channel, safe_to_mix

NO_TRACK = Missing("no audio track")
LARGEST_DRIFT = 0.05


class NoTrackError(ErcError):
    pass


def pieces(source: AudioSource) -> Iterator[Samples]:
    """Yield arrays that run without a gap from `source.start` to `source.end`."""
    start = source.start or 0.0
    wanted = math.inf if source.end is None else round((source.end - start) * RATE)
    with opened(source.file) as container:
        stream = audio_stream(source.file, container, source.track)
        if stream is None:
            raise NoTrackError
        position = 0
        for time, samples in mono(source, stream, frames_from(source.file, container, stream, start)):
            offset = round((time - start) * RATE) - position
            while offset > 0 and position < wanted:
                silence = int(min(offset, wanted - position, 10 * RATE))
                yield np.zeros(silence, np.float32)
                position, offset = position + silence, offset - silence
            samples = samples[max(0, -offset) :]
            samples = samples[: int(min(len(samples), wanted - position))]
            position += len(samples)
            yield samples
            if position >= wanted:
                return


def mono(source: AudioSource, stream: av.AudioStream, frames: Frames) -> Iterator[tuple[float, Samples]]:
    channels = stream.codec_context.channels
    if source.channel is None:
        frames, layout, row = frames if is_surround(stream) else safe_to_mix(frames), "mono", 0
    elif source.channel >= max(2, channels):
        raise FileError(source.file, f"has no audio channel {source.channel}; they count from 0, and it has {channels}")
    elif channels > 2:
        frames, layout, row = one_channel(frames, source.channel), "mono", 0
    else:
        layout, row = "stereo", source.channel
    return ((time, samples[row]) for time, samples in resampled(frames, layout))


def resampled(frames: Frames, layout: str) -> Iterator[tuple[float, Samples]]:
    """Count samples while they agree with the timestamps. Start afresh at a gap or a change of format."""
    resampler: av.AudioResampler | None = None
    form, expected, clock = None, 0.0, 0.0

    def convert(frame: av.AudioFrame | None) -> Iterator[tuple[float, Samples]]:
        nonlocal clock
        for converted in resampler.resample(frame) if resampler else ():
            yield clock, np.nan_to_num(converted.to_ndarray().astype(np.float32, copy=False), posinf=0, neginf=0)
            clock += converted.samples / RATE

    for time, frame in frames:
        this_form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if this_form != form or (frame.pts is not None and abs(time - expected) > LARGEST_DRIFT):
            yield from convert(None)
            resampler, form, expected, clock = av.AudioResampler("fltp", layout, RATE, RATE), this_form, time, time
        expected += frame.samples / frame.sample_rate
        frame.pts = None
        yield from convert(frame)
    yield from convert(None)


def blocks(source: AudioSource, seconds: float) -> Iterator[Samples]:
    """The same sound in blocks of `seconds`, the last one shorter, so that memory stays flat."""
    size = round(seconds * RATE)
    held: list[Samples] = []
    count = 0
    for piece in pieces(source):
        held.append(piece)
        count += len(piece)
        while count >= size:
            joined = np.concatenate(held)
            yield joined[:size]
            held, count = [joined[size:]], count - size
    if count:
        yield np.concatenate(held)


def read_spans(sources: Sequence[AudioSource]) -> list[Samples | Missing]:
    """Decode spans of one channel that start in one block.

    Decoding starts at the block's edge, so that a span's samples do not depend on which others are asked for.
    """
    first = min(source.start or 0.0 for source in sources) // BLOCK_SECONDS * BLOCK_SECONDS
    last = max(min(source.end or math.inf, (source.start or 0.0) + MAX_UTTERANCE_SECONDS + 1) for source in sources)
    try:
        decoded = list(pieces(sources[0]._replace(start=first, end=last)))
    except NoTrackError:
        return [NO_TRACK] * len(sources)
    sound = np.concatenate([np.zeros(0, np.float32), *decoded])

    def cut(source: AudioSource) -> Samples | Missing:
        start = round(((source.start or 0.0) - first) * RATE)
        if start >= len(sound):
            return Missing("past the end of the audio")
        span = sound[start : None if source.end is None else round((source.end - first) * RATE)]
        return span if len(span) <= MAX_UTTERANCE_SECONDS * RATE else Missing.too_long()

    return [cut(source) for source in sources]
