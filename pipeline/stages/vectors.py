"""The stages that turn words, sound and pictures into vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from erc_pipeline.cache import Entry
from erc_pipeline.extractors.base import AudioExtractor, Runtime, TextExtractor, VisualExtractor
from erc_pipeline.extractors.turns import Turn
from erc_pipeline.records import Corpus, Dialogue, Utterance
from erc_pipeline.sources import Missing
from erc_pipeline.stages.base import ExtractorStage, Unit, deliver, span_unit, vector_entry
from erc_pipeline.windows import speaker_slots, windows

# The longest training dialogue of MELD, and the context on each side where a longer one is cut.
CONTEXT = (24, 4, 2)


def readable(dialogue: Dialogue, extractor: TextExtractor) -> list[Utterance]:
    """The utterances whose words this extractor can read. The others are masked."""
    for utterance in dialogue.utterances:
        if not utterance.text:
            utterance.missing.setdefault("text", "no words")
        elif utterance.language and extractor.language not in ("any", utterance.language):
            utterance.missing["text"] = (
                f"the language is '{utterance.language}', and the text model reads '{extractor.language}'"
            )
    return [utterance for utterance in dialogue.utterances if "text" not in utterance.missing]


def text_windows(utterances: Sequence[Utterance]) -> Iterator[tuple[tuple[Turn, ...], Sequence[Utterance], slice]]:
    """Each window's turns, its utterances, and the part of them that it answers for."""
    for window in windows(len(utterances), *CONTEXT):
        span = utterances[window.span.start : window.span.stop]
        slots = speaker_slots([one.speaker for one in span])
        yield tuple(Turn(slot, one.text or "") for slot, one in zip(slots, span, strict=True)), span, window.inner


@dataclass(frozen=True)
class TextStage(ExtractorStage):
    name: ClassVar[str] = "text"
    reads: ClassVar[tuple[str, ...]] = ("probe", "utterances", "speakers", "language")
    batch_cost: ClassVar[float] = 3000  # characters
    extractor: TextExtractor

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for dialogue in corpus.dialogues:
            utterances = readable(dialogue, self.extractor)
            if self.extractor.reads_context:
                for turns, span, inner in text_windows(utterances):
                    cost = sum(len(turn.text) for turn in turns)
                    yield Unit(turns, turns, (span, inner), cost=cost, size=len(span[inner]))
            else:
                for one in utterances:
                    turns = (Turn(None, one.text or ""),)
                    yield Unit(turns, turns, ([one], slice(None)), cost=len(turns[0].text) + 10)

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        return [vector_entry(vectors) for vectors in self.pinned.embed(prepared, runtime)]

    def accept(self, unit: Unit, entry: Entry) -> None:
        span, inner = unit.target
        for index in range(len(span))[inner]:
            row = entry if entry.info else Entry(arrays={"vector": entry.arrays["vector"][index]})
            deliver(span[index], "text", row)


class MediaStage(ExtractorStage):
    """One vector, or one reason, for each utterance."""

    reads: ClassVar[tuple[str, ...]] = ("probe", "utterances")
    decodes: ClassVar[bool] = True

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        return [vector_entry(x if isinstance(x, Missing) else self.pinned.embed(x, runtime)) for x in prepared]

    def accept(self, unit: Unit, entry: Entry) -> None:
        deliver(unit.target, self.name, entry)

    def reject(self, unit: Unit, reason: str) -> None:
        unit.target.missing[self.name] = reason


class ModalityStage(MediaStage):
    def waits_for(self, corpus: Corpus) -> tuple[str, ...]:
        """Recognised sentences may yet be cut where the speaker changes."""
        recognised = any(recording.cues is None for _, recording in corpus.recordings())
        return (*self.reads, "speakers") if recognised else self.reads


@dataclass(frozen=True)
class AudioStage(ModalityStage):
    name: ClassVar[str] = "audio"
    extractor: AudioExtractor

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for utterance in corpus.utterances():
            if source := utterance.audio:
                yield span_unit(source, source, utterance, source.channel)
            else:
                utterance.missing.setdefault("audio", "no recording")

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.audio_decoding import read_spans
        from erc_pipeline.extractors.levels import levelled

        sounds = (span if isinstance(span, Missing) else levelled(span) for span in read_spans(payloads))
        return [sound if isinstance(sound, Missing) else self.extractor.measure(sound) for sound in sounds]


@dataclass(frozen=True)
class VisualStage(ModalityStage):
    name: ClassVar[str] = "visual"
    extractor: VisualExtractor

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for utterance in corpus.utterances():
            if source := utterance.video:
                # The voice helps to choose the face, so it is part of what is read.
                voice = utterance.audio
                unit = span_unit(source, (source, voice), utterance)
                unit.content = (unit.content, voice and voice[1:])
                unit.files += (voice.file,) if voice and voice.file != source.file else ()
                yield unit
            else:
                utterance.missing.setdefault("visual", "no recording")

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.speaking_face import speaking_faces

        return speaking_faces(payloads, self.extractor)
