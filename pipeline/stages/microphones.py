"""Recordings in which each person has a channel, a track or a file of their own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from erc_pipeline.core.records import AudioSource, Corpus, Recording
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.speech.sentences import Span


class OwnSound(NamedTuple):
    speaker: str
    source: AudioSource
    turns: list[Span]
    bleed: list[Span]  # where it holds only somebody else


Microphones = dict[Recording, list[OwnSound]]


@dataclass(frozen=True)
class MicrophonesStage(Stage[Corpus, Recording, Microphones]):
    name: ClassVar[str] = "channels"
    version: ClassVar[int] = 2
    decodes: ClassVar[bool] = True
    track: int | None

    def settings(self) -> object:
        return self.track

    def units(self, corpus: Corpus) -> Iterator[Unit[Recording]]:
        for _, recording in corpus.recordings():
            # With names, the mix serves. Only other tracks could hold somebody whom it lacks.
            named = recording.turns is not None or any(cue.speaker for cue in recording.cues or ())
            if recording.channels:
                files = (recording.file, *(() if named else recording.participants))
                cost = (recording.duration or 0) * len(files) * recording.channels
                yield Unit(recording, named, (files, named), files, recording.file, cost)

    def prepare(self, payloads: Sequence[tuple[tuple[Path, ...], bool]]) -> Sequence[object]:
        return [self.found(files, named) for files, named in payloads]

    def found(self, files: tuple[Path, ...], named: bool) -> list[object]:
        from erc_pipeline.extractors.media.probing import spoken_tracks

        tracks = spoken_tracks(files[0], self.track)
        if len(files) == 1 and (len(tracks) if named else sum(map(len, tracks))) < 2:
            return []
        from erc_pipeline.extractors.speech.microphones import measured, separate, turns_and_bleed

        microphones = measured([AudioSource(file) for file in files[1:]]) if files[1:] else separate(tracks)
        if named and len({x.source.track for x in microphones}) < 2:
            return []
        spans = turns_and_bleed(microphones)
        return [[files.index(x.source.file), x.source[3:], *own] for x, own in zip(microphones, spans, strict=True)]

    def result(self, entries: Iterable[tuple[Recording, Entry]]) -> Microphones:
        found: Microphones = {}
        for recording, entry in entries:
            files = [recording.file, *recording.participants]
            for number, (index, place, turns, bleed) in enumerate(entry.info, 1):
                speaker = recording.participants.get(files[index], f"Speaker {number}")
                source = AudioSource(files[index], None, None, *place)
                found.setdefault(recording, []).append(OwnSound(speaker, source, turns, bleed))
        return found
