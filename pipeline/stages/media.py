"""The stages that turn sound and pictures into vectors."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Missing, Utterance, VideoSource
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Unit
from erc_pipeline.extractors.base import AudioExtractor, SpeakingFace, VisualExtractor
from erc_pipeline.extractors.media.levels import levelled
from erc_pipeline.stages.base import SpanStage, UsesExtractor, span_unit, vector_entry


class AudioStage(UsesExtractor[AudioExtractor], SpanStage):
    name: ClassVar[str] = "audio"

    def units(self, utterances: Sequence[Utterance]) -> Iterator[Unit[Utterance]]:
        return (span_unit(row, row.audio, row.audio) for row in utterances if row.audio)

    def prepare(self, payloads: Sequence[AudioSource]) -> Sequence[object]:
        from erc_pipeline.extractors.media.audio import read_spans

        sounds = (span if isinstance(span, Missing) else levelled(span) for span in read_spans(payloads))
        return [sound if isinstance(sound, Missing) else self.extractor.measure(sound) for sound in sounds]

    def compute(self, prepared: Sequence[object], runtime: Runtime) -> list[Entry]:
        return [vector_entry(x if isinstance(x, Missing) else self.pinned.embed(x, runtime)) for x in prepared]


class VisualStage(UsesExtractor[VisualExtractor], SpanStage):
    name: ClassVar[str] = "visual"

    def units(self, utterances: Sequence[Utterance]) -> Iterator[Unit[Utterance]]:
        for utterance in utterances:
            if source := utterance.video:
                # The voice helps to choose the face, so it is part of what is read.
                voice = utterance.audio
                unit = span_unit(utterance, source, (source, voice))
                unit.content = (unit.content, voice and voice[1:])
                unit.files += (voice.file,) if voice and voice.file != source.file else ()
                yield unit

    def prepare(self, payloads: Sequence[tuple[VideoSource, AudioSource | None]]) -> Sequence[object]:
        from erc_pipeline.extractors.visual.speaking_face import speaking_faces

        return speaking_faces(payloads, self.extractor)

    def compute(self, prepared: Sequence[SpeakingFace | Missing], runtime: Runtime) -> list[Entry]:
        return [vector_entry(x if isinstance(x, Missing) else self.pinned.embed(x, runtime)) for x in prepared]
