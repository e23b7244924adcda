"""Who said each utterance, by voice, where no transcript, turns or channels say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import xxhash

from erc_pipeline.cache import Entry
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.diarization import group_voices
from erc_pipeline.extractors.sentences import cut_near, spoken
from erc_pipeline.extractors.voice_prints import VoicePrints
from erc_pipeline.records import Corpus, Utterance
from erc_pipeline.sources import Missing
from erc_pipeline.stages.base import Stage, Unit, span_unit
from erc_pipeline.stages.vectors import MediaStage

UNKNOWN_SECONDS = 2.5  # stands for the length of a whole clip


@dataclass(frozen=True)
class VoicesStage(MediaStage):
    name: ClassVar[str] = "voices"
    count: int | None = None
    extractor: VoicePrints = field(default_factory=VoicePrints)

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for dialogue in corpus.dialogues:
            if not (dialogue.find_speakers or self.count) or any(one.speaker for one in dialogue.utterances):
                continue
            heard = [one for one in dialogue.utterances if one.audio]
            for one in heard:
                if self.count == 1 or len(heard) == 1:
                    one.speaker = "Speaker 1"
                elif one.audio:
                    yield span_unit(one.audio, one.audio, one, one.audio.channel)

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.audio_decoding import read_spans
        from erc_pipeline.extractors.levels import inaudible

        return [span if isinstance(span, Missing) else inaudible(span) or span for span in read_spans(payloads)]


@dataclass(frozen=True)
class SpeakersStage(Stage):
    name: ClassVar[str] = "speakers"
    version: ClassVar[int] = 2
    reads: ClassVar[tuple[str, ...]] = ("voices",)
    stays_local: ClassVar[bool] = True
    batch_cost: ClassVar[float] = 20
    count: int | None = None

    def settings(self) -> Any:
        return self.count

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for dialogue in corpus.dialogues:
            for one in dialogue.utterances:
                one.missing.pop("voices", None)
            if heard := [one for one in dialogue.utterances if "voices" in one.vectors]:
                prints = [one.vectors.pop("voices") for one in heard]
                seconds = [UNKNOWN_SECONDS if one.end is None else one.end - (one.start or 0) for one in heard]
                content = ([xxhash.xxh3_64_hexdigest(one.tobytes()) for one in prints], seconds)
                yield Unit(content, (prints, np.array(seconds)), (dialogue, heard), size=len(heard))

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        return [Entry(group_voices(prints, seconds, self.count)) for prints, seconds in prepared]

    def accept(self, unit: Unit, entry: Entry) -> None:
        dialogue, heard = unit.target
        names: dict[int, str] = {}
        cut: dict[Utterance, list[Utterance]] = {}
        for utterance, (voice, change) in zip(heard, entry.info, strict=True):
            parts, voices = [utterance], [voice]
            if change and len(utterance.words) > 1:  # a transcript's lines have no timed words, and keep their rows
                seconds, *voices = change
                parts = cut[utterance] = halves(utterance, utterance.start + seconds)
            for part, voice in zip(parts, voices, strict=True):
                part.speaker = names.setdefault(voice, f"Speaker {len(names) + 1}")
        if cut:
            dialogue.utterances = [part for one in dialogue.utterances for part in cut.get(one, [one])]
            for index, one in enumerate(dialogue.utterances):
                one.id = str(index)


def halves(utterance: Utterance, time: float) -> list[Utterance]:
    first, second = cut_near(utterance.words, time)
    middle = round((first[-1].end + second[0].start) / 2, 3)
    return [
        replace(
            utterance,
            text=spoken(words),
            words=words,
            start=start,
            end=end,
            audio=utterance.audio and utterance.audio._replace(start=start, end=end),
            video=utterance.video and utterance.video._replace(start=start, end=end),
            vectors={},
            missing=dict(utterance.missing),
            scores={},
        )
        for words, start, end in ((first, utterance.start, middle), (second, middle, utterance.end))
    ]
