"""Whether each person has a channel, a track or a file of their own; if so, when each speaks, and what is bleed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy import ndimage

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.media.audio import blocks
from erc_pipeline.extractors.media.levels import SILENCE, frame_levels
from erc_pipeline.extractors.speech.chunks import FRAMES_PER_SECOND, runs
from erc_pipeline.extractors.speech.sentences import Span
from erc_pipeline.extractors.speech.voice_activity import BLOCK, speech_spans

VARIED = 4.0  # in ordinary stereo, the balance of the channels varies by less than these 12 dB
APART = 16.0  # two people's bleed into each other's microphones is 24 dB down in all, whatever their gains
ABOVE_BLEED = 2.5  # 8 dB
FAINT_BLEED = 0.25  # louder bleed must also rise and fall with its source
ECHO_FRAMES = 25  # a line's echo comes up to half a second late
DUBBED = 0.5  # two tracks share more of their speaking time than this if one is a dub
ALWAYS_TOGETHER = 0.85  # two channels share more than this if they are one room's stereo
IN_THE_MIX = 0.7  # a track that is as loud as this in another was mixed into it
ALIKE = 0.6  # the correlation of two levels that follow one voice
SHORTEST_TURN = 10  # frames


@dataclass(eq=False)
class Microphone:
    source: AudioSource
    levels: np.ndarray  # of every 20 ms

    @cached_property
    def envelope(self) -> np.ndarray:
        """The highest level of the last 0.3 s, which bounds its ringing in the room."""
        return np.asarray(ndimage.maximum_filter1d(self.levels, 19, origin=6))

    @cached_property
    def audible(self) -> np.ndarray:
        noise, loud = np.percentile(self.levels, [5, 99.5])
        return np.asarray(self.levels > max(2 * noise, loud / 50))

    @cached_property
    def speech(self) -> np.ndarray:
        found = np.zeros(len(self.levels), bool)
        for start, end in speech_spans(self.source) if self.audible.any() else ():
            found[round(start * FRAMES_PER_SECOND) : round(end * FRAMES_PER_SECOND)] = True
        return found


def measured(sources: Sequence[AudioSource]) -> list[Microphone]:
    levels = [np.concatenate([[0], *(frame_levels(block) for block in blocks(x, BLOCK))])[1:] for x in sources]
    length = max(2, *map(len, levels))
    return [Microphone(x, np.pad(y, (0, length - len(y))) + SILENCE) for x, y in zip(sources, levels, strict=True)]


def nearer(first: Microphone, second: Microphone) -> np.ndarray | None:
    """The frames in which the balance is furthest towards `first`. None if it hardly varies, as in ordinary stereo."""
    audible, balance = first.audible | second.audible, np.log(first.envelope / second.envelope)
    if audible.sum() < 2 * SHORTEST_TURN:
        return None
    low, high = np.sort(balance[audible])[[SHORTEST_TURN, -SHORTEST_TURN]]
    return None if high - low < np.log(VARIED) else first.audible & (balance > high - (high - low) / 3)


def likeness(first: Microphone, second: Microphone, frames: np.ndarray) -> float:
    """How far their levels rise and fall together."""
    a, b = (np.log(x.levels[frames]) - np.log(x.levels[frames]).mean() for x in (first, second))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))


def delay(source: Microphone, other: Microphone) -> int:
    """How many frames later the other's level follows the source's."""
    first, second = (np.diff(np.log(x.levels)) for x in (source, other))
    matches = np.array([first[: len(first) - lag] @ second[lag:] for lag in range(min(ECHO_FRAMES, len(first)))])
    return int(matches.argmax()) if matches.max() > 0.2 * np.linalg.norm(first) * np.linalg.norm(second) else 0


def bleed(source: Microphone, other: Microphone) -> tuple[float, int]:
    """The share of one person's level that reaches another's microphone, and its delay."""
    lag = delay(source, other)
    other = Microphone(other.source, np.roll(other.levels, -lag))
    frames = nearer(source, other)
    if frames is None or not frames.any():
        return 0.0, 0
    gain = float(np.median(other.envelope[frames] / source.envelope[frames]))
    # Somebody who only ever speaks over the other is not the cause of the other's level.
    return gain if gain < FAINT_BLEED or likeness(source, other, frames) > ALIKE else 0.0, lag


def own_speech(microphones: Sequence[Microphone]) -> dict[Microphone, np.ndarray]:
    """For each, the frames of speech that no other's bleed explains."""
    paths = {pair: bleed(*pair) for pair in permutations(microphones, 2)}
    own = {x: x.speech & x.audible for x in microphones}
    for (source, other), (gain, lag) in paths.items():
        if gain * paths[other, source][0] < 1 / APART:
            own[other] &= other.levels > ABOVE_BLEED * gain * np.roll(source.envelope, lag)
    return {x: ndimage.median_filter(frames, 7) for x, frames in own.items()}


def repeats(first: Microphone, second: Microphone, own: dict[Microphone, np.ndarray]) -> bool:
    """The second holds the first one's voices again, or a dub of them."""
    both = own[first] & own[second]
    if both.sum() > 0.15 * (own[first] | own[second]).sum() and likeness(first, second, both) > ALIKE:
        return True
    a, b = (ndimage.maximum_filter1d(own[x], FRAMES_PER_SECOND // 2) for x in (first, second))
    together = (a & b).sum() / (a | b).sum()
    if first.source.track == second.source.track:
        return bool(together > ALWAYS_TOGETHER)
    return bool(together > DUBBED or bleed(second, first)[0] > IN_THE_MIX)


def separate(tracks: Sequence[Sequence[AudioSource]]) -> list[Microphone]:
    """From the channels of each track, the default track first: one for each person, or none."""
    candidates: list[Microphone] = []
    for channels in map(measured, tracks):
        alike = len(channels) == 2 and nearer(*channels) is None
        candidates += [Microphone(channels[0].source._replace(channel=None), channels[0].levels)] if alike else channels
    if len(candidates) < 2:
        return []
    length = max(len(x.levels) for x in candidates)
    candidates = [Microphone(x.source, np.pad(x.levels, (0, length - len(x.levels)), "minimum")) for x in candidates]
    own, kept = own_speech(candidates), list[Microphone]()
    for candidate in candidates:  # a mix of the others has no speech of its own
        speaks = ndimage.minimum_filter1d(own[candidate], SHORTEST_TURN).any()
        if speaks and not any(repeats(earlier, candidate, own) for earlier in kept):
            kept.append(candidate)
    played = [x for x in candidates if x.source.track == candidates[0].source.track]
    # Nobody whom a player would play may be left out.
    speech = np.any([np.zeros(length, bool), *(x.speech for x in kept)], 0)
    is_whole = all((own[x] & ~speech).sum() <= 0.05 * x.speech.sum() for x in played)
    return kept if len(kept) > 1 and is_whole else []


def turns_and_bleed(microphones: Sequence[Microphone]) -> list[tuple[list[Span], list[Span]]]:
    """For each microphone, when its own person speaks, and when it holds only somebody else."""
    owns = list(own_speech(microphones).values())
    near = [ndimage.maximum_filter1d(own, 2 * SHORTEST_TURN + 1) for own in owns]
    found = []
    for index, microphone in enumerate(microphones):
        others = np.any([np.zeros_like(near[0]), *near[:index], *near[index + 1 :]], 0)
        foreign = ndimage.maximum_filter1d(others, ECHO_FRAMES + 1, origin=ECHO_FRAMES // 2) & ~near[index]
        labels, _ = ndimage.label(foreign)
        heard = np.bincount(labels, microphone.levels > 10 * SILENCE) >= SHORTEST_TURN
        found.append((runs(owns[index]), runs(foreign & heard[labels])))
    return found
