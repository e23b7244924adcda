"""From sound to timed words, where no timed transcript gives them: channels, then speech, then words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Corpus, Cue, Dialogue, Missing, Recording, Utterance, Word
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.base import Samples
from erc_pipeline.extractors.speech.recognition import Recogniser
from erc_pipeline.extractors.speech.sentences import Span, placed
from erc_pipeline.inputs.transcripts.timing import stretches
from erc_pipeline.stages.base import UsesExtractor

ENOUGH_TO_TELL_LANGUAGE = 8  # words
ChannelTurns = dict[Recording, list[Cue]]  # of the calls that have a speaker on each channel


class Stream(NamedTuple):
    """Sound to transcribe: a recording, one of its channels, or one row of a manifest."""

    source: AudioSource
    seconds: float
    dialogue: Dialogue
    row: Utterance | None = None


class Chunk(NamedTuple):
    """As many spans of speech as Whisper takes at once."""

    stream: Stream
    spans: tuple[Span, ...]


Speech = dict[Stream, list[Chunk]]
Words = dict[Chunk, list[Word]]


def channel_speaker(channel: int) -> str:
    return f"Speaker {channel + 1}"


@dataclass(frozen=True)
class ChannelStage(Stage[Corpus, Recording, ChannelTurns]):
    name: ClassVar[str] = "channels"
    decodes: ClassVar[bool] = True
    track: int | None

    def units(self, corpus: Corpus) -> Iterator[Unit[Recording]]:
        for _, recording in corpus.recordings():
            named = any(cue.speaker for cue in recording.cues or ())
            if recording.channels == 2 and recording.turns is None and not named:
                source = AudioSource(recording.file, track=self.track)
                yield Unit(recording, source[1:], source, (source.file,), source, recording.duration or 0)

    def prepare(self, payloads: Sequence[AudioSource]) -> Sequence[object]:
        from erc_pipeline.extractors.speech.voice_activity import channel_turns

        return [channel_turns(source) for source in payloads]

    def result(self, entries: Iterable[tuple[Recording, Entry]]) -> ChannelTurns:
        return {
            recording: [Cue(start, end, channel_speaker(side), "", channel=side) for start, end, side in entry.info]
            for recording, entry in entries
            if entry.info
        }


def untranscribed(corpus: Corpus, calls: ChannelTurns, track: int | None, rows: bool) -> list[Stream]:
    """With `rows`, a manifest's rows that have no text are transcribed too."""
    streams = []
    for dialogue in corpus.dialogues:
        recording = dialogue.recording
        lacks_times = recording and (recording.cues is None or any(None in cue[:2] for cue in recording.cues))
        if recording and lacks_times and recording.duration is not None:
            for channel in (0, 1) if recording in calls and recording.cues is None else (None,):
                source = AudioSource(recording.file, channel=channel, track=track)
                streams.append(Stream(source, recording.duration, dialogue))
        elif rows and not recording:
            wordless = (row for row in dialogue.utterances if row.text is None)
            streams += [Stream(row.audio, 30, dialogue, row) for row in wordless if row.audio]
    return streams


def to_recognise(speech: Speech) -> list[Chunk]:
    """Where a transcript says when each turn starts, the speech is needed but its words are not."""
    chunks = []
    for stream, found in speech.items():
        cues = stream.dialogue.recording.cues if stream.dialogue.recording else None
        untimed = [(a, b) for a, b, group in stretches(cues or ()) if group[-1].start is None]
        chunks += [x for x in found if not cues or any(a < x.spans[-1][1] and x.spans[0][0] < b for a, b in untimed)]
    return chunks


class SpeechStage(Stage[Sequence[Stream], Stream, Speech]):
    """Voice activity detection."""

    name: ClassVar[str] = "speech"
    version: ClassVar[int] = 2
    decodes: ClassVar[bool] = True

    def units(self, streams: Sequence[Stream]) -> Iterator[Unit[Stream]]:
        for stream in streams:
            yield Unit(stream, stream.source[1:], stream.source, (stream.source.file,), stream.source, stream.seconds)

    def prepare(self, payloads: Sequence[AudioSource]) -> Sequence[object]:
        from erc_pipeline.extractors.speech.voice_activity import chunks_of, speech_spans

        return [chunks_of(speech_spans(source)) for source in payloads]

    def result(self, entries: Iterable[tuple[Stream, Entry]]) -> Speech:
        return {stream: [Chunk(stream, tuple(map(tuple, spans))) for spans in entry.info] for stream, entry in entries}


class WordsStage(UsesExtractor[Recogniser], Stage[Mapping[Chunk, str | None], Chunk, Words]):
    """Speech recognition of each chunk, in its given language or in the one that Whisper finds."""

    name: ClassVar[str] = "words"
    decodes: ClassVar[bool] = True

    def units(self, languages: Mapping[Chunk, str | None]) -> Iterator[Unit[Chunk]]:
        for chunk, language in languages.items():
            start, end = chunk.spans[0][0], chunk.spans[-1][1]
            source = chunk.stream.source._replace(start=start, end=end)
            yield Unit(chunk, (source[1:], language), (source, language), (source.file,), source, end - start)

    def prepare(self, payloads: Sequence[tuple[AudioSource, str | None]]) -> Sequence[object]:
        from erc_pipeline.extractors.media.audio import read_spans
        from erc_pipeline.extractors.speech.voice_activity import peak_levelled

        sources, languages = zip(*payloads, strict=True)
        sounds = (span if isinstance(span, Missing) else peak_levelled(span) for span in read_spans(sources))
        return list(zip(sounds, languages, strict=True))

    def compute(self, prepared: Sequence[tuple[Samples | Missing, str | None]], runtime: Runtime) -> list[Entry]:
        return [
            Entry(None if isinstance(sound, Missing) else self.pinned.words(sound, language, runtime))
            for sound, language in prepared
        ]

    def result(self, entries: Iterable[tuple[Chunk, Entry]]) -> Words:
        found = ((chunk, entry.info) for chunk, entry in entries if entry.info)
        return {chunk: placed(info["words"], chunk.spans, info["language"]) for chunk, info in found}


class SecondPassStage(WordsStage):
    name: ClassVar[str] = "strays"  # the released cache has this name


def misidentified(words: Words) -> dict[Chunk, str | None]:
    """Short chunks that seemed foreign, each with its dialogue's main language. A few words say little of theirs."""
    counts: dict[Dialogue, Counter[str | None]] = {}
    for chunk, found in words.items():
        counts.setdefault(chunk.stream.dialogue, Counter()).update(word.language for word in found)
    short = (chunk for chunk, found in words.items() if 0 < len(found) < ENOUGH_TO_TELL_LANGUAGE)
    main = {chunk: counts[chunk.stream.dialogue].most_common(1)[0][0] for chunk in short}
    return {chunk: language for chunk, language in main.items() if words[chunk][0].language != language}
