"""Who said each utterance, by voice, where no transcript, turns or channels say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import xxhash

from erc_pipeline.cache import Entry
from erc_pipeline.content import file_digest
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.diarization import SPEAKER_WEIGHTS, group_voices
from erc_pipeline.records import Corpus
from erc_pipeline.stages.base import Stage, Unit, span_unit
from erc_pipeline.stages.vectors import AudioStage

UNKNOWN_SECONDS = 2.5  # stands for the length of a whole clip


@dataclass(frozen=True)
class VoicesStage(AudioStage):
    """The default preset's audio vectors, from which voices are told apart. The two stages share their entries."""

    name: ClassVar[str] = "voices"
    reads: ClassVar[tuple[str, ...]] = ("probe", "words")
    count: int | None = None

    @property
    def shelf(self) -> str:
        return "audio"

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


@dataclass(frozen=True)
class SpeakersStage(Stage):
    name: ClassVar[str] = "speakers"
    reads: ClassVar[tuple[str, ...]] = ("voices",)
    stays_local: ClassVar[bool] = True
    batch_cost: ClassVar[float] = 20
    count: int | None = None

    def settings(self) -> Any:
        return self.count, file_digest(SPEAKER_WEIGHTS)

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for dialogue in corpus.dialogues:
            for one in dialogue.utterances:
                one.missing.pop("voices", None)
            if heard := [one for one in dialogue.utterances if "voices" in one.vectors]:
                vectors = np.stack([one.vectors.pop("voices") for one in heard])
                seconds = [UNKNOWN_SECONDS if one.end is None else one.end - (one.start or 0) for one in heard]
                content = (xxhash.xxh3_128_hexdigest(vectors.tobytes()), seconds)
                yield Unit(content, (vectors, np.array(seconds)), heard, size=len(heard))

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        return [Entry(group_voices(vectors, seconds, self.count)) for vectors, seconds in prepared]

    def accept(self, unit: Unit, entry: Entry) -> None:
        for utterance, slot in zip(unit.target, entry.info, strict=True):
            utterance.speaker = f"Speaker {slot + 1}"
