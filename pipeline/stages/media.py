"""The stages that turn sound and pictures into vectors."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from erc_pipeline.config.presets import Preset
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Corpus, Missing, Utterance, VideoSource
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Unit
from erc_pipeline.extractors.base import AudioExtractor, SpeakingFace, VisualExtractor, uses_yuface
from erc_pipeline.extractors.hub import yunet_weights
from erc_pipeline.extractors.media.levels import levelled
from erc_pipeline.inputs.discovery import AUDIO_SUFFIXES
from erc_pipeline.stages.base import SpanStage, UsesExtractor, span_unit, vector_entry
from erc_pipeline.stages.probe import Media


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


def require_face_detector(corpus: Corpus, media: Media, preset: Preset) -> None:
    """Fetch it once, and before any long work. A clip that has not been probed is judged by its name."""
    visual = preset.extractors.get("visual")
    if isinstance(visual, VisualExtractor) and not uses_yuface(visual.detector_weights):
        clips = {row.video.file for row in corpus.utterances() if row.video} - media.keys()
        if any(info["video"] for info in media.values()) or any(x.suffix.lower() not in AUDIO_SUFFIXES for x in clips):
            yunet_weights(visual.detector_weights)
