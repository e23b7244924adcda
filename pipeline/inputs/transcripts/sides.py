"""A transcript for each speaker, such as `x_doctor.TextGrid` and `x_patient.TextGrid`, is one conversation."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from erc_pipeline.core.records import Cue
from erc_pipeline.inputs.transcripts.reading import in_order
from erc_pipeline.inputs.transcripts.timing import speaking_time

SIDE = re.compile(r"^(.+?)[-_. ]+((?:(?:speaker|spk|channel|ch)[-_ ]?)?[^-_. ]+)$", re.I)
TURN_TAKING = 0.6  # people in one conversation overlap less than this share of what chance would give


def take_turns(sides: Sequence[Sequence[Cue]]) -> bool:
    spans = [[(cue.start or 0, cue.end or (cue.start or 0) + speaking_time(cue.text)) for cue in x] for x in sides]
    times = np.concatenate(spans).ravel()  # start, end, start, end...
    order = times.argsort(kind="stable")
    speaking = np.tile([1, -1], len(times) // 2)[order].cumsum()[:-1]
    overlap = np.diff(times[order]) @ (speaking * (speaking - 1))  # both count each pair of speakers twice
    talk = np.array([np.diff(own).sum() for own in spans])
    return bool(overlap * np.ptp(times) < TURN_TAKING * (talk.sum() ** 2 - talk @ talk))


def speakers_of_sides(sides: Mapping[Path, Sequence[Cue]]) -> list[str] | None:
    """Who speaks in each file, if these are the sides of one conversation and not several monologues."""
    named = [{cue.speaker or "" for cue in cues} for cues in sides.values()]
    timed = all(cues and cues[0].start is not None for cues in sides.values())
    if len(sides) < 2 or not timed or any(len(names) > 1 for names in named):
        return None
    names = [min(own) for own in named]
    if "" in names or len(set(names)) < len(names):
        names = [SIDE.sub(r"\2", file.stem) for file in sides]
        if any(re.fullmatch(r"(?:part|take|day|session)?\d+", name, re.I) for name in names):
            return None
    return names if take_turns(list(sides.values())) else None


def merged(speakers: Sequence[str], sides: Iterable[Sequence[Cue]]) -> list[Cue]:
    return in_order([cue._replace(speaker=name) for name, cues in zip(speakers, sides, strict=True) for cue in cues])
