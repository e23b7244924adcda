"""From sound to timed words, where no timed transcript gives them: channels, then speech, then words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from erc_pipeline.cache import Entry, user_folder
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.recognition import Recogniser
from erc_pipeline.extractors.sentences import Span, Word, placed
from erc_pipeline.records import Corpus, Cue, Dialogue, Utterance
from erc_pipeline.sources import AudioSource, Missing
from erc_pipeline.stages.base import ExtractorStage, Stage, Unit

ENOUGH_TO_TELL_LANGUAGE = 8  # words


@dataclass(eq=False)
class Listening:
    """One stretch of sound to transcribe: a recording, one of its channels, or one row of a manifest."""

    source: AudioSource
    seconds: float
    dialogue: Dialogue
    utterance: Utterance | None = None
    chunks: Any = None  # lists of spans of speech, once they are known
    heard: dict[int, list[Word]] = field(default_factory=dict)  # by chunk

    def speech(self) -> list[Span]:
        return [span for chunk in self.chunks or () for span in chunk]

    def words(self) -> list[Word]:
        return [word for _, words in sorted(self.heard.items()) for word in words]


@dataclass(frozen=True)
class ChannelStage(Stage):
    name: ClassVar[str] = "channels"
    reads: ClassVar[tuple[str, ...]] = ("probe",)
    decodes: ClassVar[bool] = True
    track: int | None = None

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for _, recording in corpus.recordings():
            named = any(cue.speaker for cue in recording.cues or ())
            if recording.channels == 2 and recording.turns is None and not named:
                source = AudioSource(recording.file, track=self.track)
                yield Unit(source[1:], source, recording, (source.file,), source, recording.duration or 0)

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.voice_activity import channel_turns

        return [channel_turns(source) for source in payloads]

    def accept(self, unit: Unit, entry: Entry) -> None:
        if entry.info:
            unit.target.speaker_on_each_channel = True
            unit.target.turns = [Cue(a, b, channel_speaker(side), "", channel=side) for a, b, side in entry.info]


def channel_speaker(channel: int) -> str:
    return f"Speaker {channel + 1}"


@dataclass(frozen=True)
class SpeechStage(Stage):
    name: ClassVar[str] = "speech"
    version: ClassVar[int] = 2
    reads: ClassVar[tuple[str, ...]] = ("probe", "channels")
    decodes: ClassVar[bool] = True
    track: int | None = None
    transcribe_rows: bool = True

    def listenings(self, dialogue: Dialogue) -> Iterator[Listening]:
        if recording := dialogue.recording:
            if recording.needs_recognition and recording.duration is not None:
                for channel in (0, 1) if recording.speaker_on_each_channel and recording.cues is None else (None,):
                    source = AudioSource(recording.file, channel=channel, track=self.track)
                    yield Listening(source, recording.duration, dialogue)
        elif self.transcribe_rows:
            for one in dialogue.utterances:
                if one.text is None and one.audio:
                    yield Listening(one.audio._replace(track=self.track), 30, dialogue, one)

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        corpus.scratch["listenings"] = [one for dialogue in corpus.dialogues for one in self.listenings(dialogue)]
        for one in corpus.scratch["listenings"]:
            yield Unit(one.source[1:], one.source, one, (one.source.file,), one.source, one.seconds)

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.voice_activity import chunks_of, speech_spans

        return [chunks_of(speech_spans(source)) for source in payloads]

    def accept(self, unit: Unit, entry: Entry) -> None:
        unit.target.chunks = entry.info


@dataclass(frozen=True)
class WordsStage(ExtractorStage):
    name: ClassVar[str] = "words"
    reads: ClassVar[tuple[str, ...]] = ("speech",)
    decodes: ClassVar[bool] = True
    extractor: Recogniser

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for one in corpus.scratch["listenings"]:
            for index in range(len(one.chunks or ())):
                yield chunk_unit(one, index, self.extractor.language)

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.audio_decoding import read_spans
        from erc_pipeline.extractors.voice_activity import peak_levelled

        sources, languages = zip(*payloads, strict=True)
        sounds = (span if isinstance(span, Missing) else peak_levelled(span) for span in read_spans(sources))
        return list(zip(sounds, languages, strict=True))

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        store = user_folder() / "whisper"
        return [
            Entry(None if isinstance(sound, Missing) else self.pinned.words(sound, language, runtime, store))
            for sound, language in prepared
        ]

    def accept(self, unit: Unit, entry: Entry) -> None:
        one, index = unit.target
        if entry.info:
            one.heard[index] = placed(entry.info["words"], one.chunks[index], entry.info["language"])


@dataclass(frozen=True)
class StrayWordsStage(WordsStage):
    """A few words say little of the language. Where they seemed foreign, they are heard again in the dialogue's."""

    name: ClassVar[str] = "strays"
    reads: ClassVar[tuple[str, ...]] = ("words",)

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for listenings in by_dialogue(corpus.scratch["listenings"]).values():
            for language, _ in Counter(word.language for one in listenings for word in one.words()).most_common(1):
                for one in listenings:
                    for index, words in list(one.heard.items()):
                        if 0 < len(words) < ENOUGH_TO_TELL_LANGUAGE and words[0].language != language:
                            yield chunk_unit(one, index, language)


def by_dialogue(listenings: Sequence[Listening]) -> dict[Dialogue, list[Listening]]:
    groups: dict[Dialogue, list[Listening]] = {}
    for one in listenings:
        groups.setdefault(one.dialogue, []).append(one)
    return groups


def chunk_unit(listening: Listening, index: int, language: str | None) -> Unit:
    start, end = listening.chunks[index][0][0], listening.chunks[index][-1][1]
    source = listening.source._replace(start=start, end=end)
    return Unit((source[1:], language), (source, language), (listening, index), (source.file,), source, end - start)
