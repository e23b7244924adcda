"""FFmpeg's down-mix adds the channels and drops the LFE. Where that would lose a voice, mix them here instead."""

from collections.abc import Iterator

import av
import numpy as np

from erc_pipeline.extractors.media.levels import SILENCE

Frames = Iterator[tuple[float, av.AudioFrame]]  # each with its time
OPPOSITE_PHASE = -0.7  # the correlation of two channels over a second
HIGHEST_LFE = 200  # Hz
CHANNEL_GAIN = np.float32(0.5**0.5)  # as in FFmpeg's mix of stereo
SURROUND_CODECS = {"aac", "ac3", "dts", "eac3", "truehd"}  # no recorder keeps its microphones in these


def is_surround(stream: av.AudioStream) -> bool:
    return stream.codec_context.channels > 4 and stream.codec_context.codec.canonical_name in SURROUND_CODECS


def channels_of(frame: av.AudioFrame) -> np.ndarray:
    """(channels, samples), from -1 to 1."""
    stored: np.ndarray = frame.to_ndarray()
    kind = stored.dtype
    stored = stored if frame.format.is_planar else stored.reshape(-1, frame.layout.nb_channels).T
    if kind.kind == "f":
        return np.nan_to_num(stored.astype(np.float32, copy=False), posinf=0, neginf=0)
    return np.asarray(stored.astype(np.float32) / 2 ** (8 * kind.itemsize - 1) - (kind.kind == "u"))


def mono_frame(samples: np.ndarray, like: av.AudioFrame) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = like.sample_rate, like.pts
    return frame


def one_channel(frames: Frames, channel: int) -> Frames:
    """Silence, wherever the stream has fewer channels."""
    for time, frame in frames:
        yield time, mono_frame(channels_of(frame)[channel : channel + 1].sum(0), frame)


def by_second(frames: Frames) -> Iterator[list[tuple[float, av.AudioFrame]]]:
    held: list[tuple[float, av.AudioFrame]] = []
    for time, frame in frames:
        if held and (time // 1 != held[0][0] // 1 or frame.layout != held[0][1].layout or len(held) > 1000):
            yield held
            held = []
        held.append((time, frame))
    if held:
        yield held


def rescuing_gains(sound: np.ndarray, like: av.AudioFrame) -> np.ndarray | None:
    """A gain for each channel, or None if FFmpeg's mix loses nothing."""
    levels, names = sound.std(1), [channel.name for channel in like.layout.channels]
    if len(sound) == 2:
        opposite = np.mean((sound[0] - sound[0].mean()) * sound[1]) < OPPOSITE_PHASE * levels.prod()
        return np.array([1, -1]) * CHANNEL_GAIN if opposite and levels.min() > SILENCE else None
    if "FL" not in names:  # no layout is stated, and FFmpeg would guess one with an LFE
        return np.full(len(sound), CHANNEL_GAIN)
    if "LFE" in names and levels[lfe := names.index("LFE")] > max(levels.max() / 30, 10 * SILENCE):
        frequency = np.diff(sound[lfe]).std() / levels[lfe] * like.sample_rate / (2 * np.pi)
        return np.full(len(sound), CHANNEL_GAIN) if frequency > HIGHEST_LFE else None
    return None


def safe_to_mix(frames: Frames) -> Frames:
    """The same frames, but that those of a second that needs it are mono already."""
    for second in by_second(frames):
        like, gains = second[0][1], None
        if like.layout.nb_channels > 1:
            sounds = [channels_of(frame) for _, frame in second]
            gains = rescuing_gains(np.concatenate(sounds, 1), like)
        for index, (time, frame) in enumerate(second):
            yield time, frame if gains is None else mono_frame(gains @ sounds[index], frame)
