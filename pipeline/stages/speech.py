"""From sound to timed words, where no timed transcript gives them: speech, then words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Corpus, Dialogue, Missing, Utterance, Word
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.base import Samples
from erc_pipeline.extractors.speech.chunks import Gain, chunks_of, regained
from erc_pipeline.extractors.speech.recognition import Recogniser
from erc_pipeline.extractors.speech.sentences import Span, placed
from erc_pipeline.inputs.transcripts.timing import stretches
from erc_pipeline.stages.base import UsesExtractor
from erc_pipeline.stages.microphones import Microphones

ENOUGH_TO_TELL_LANGUAGE = 8  # words


class Stream(NamedTuple):
    """Sound to transcribe: a recording, one person's microphone, or one row of a manifest."""

    source: AudioSource
    seconds: float
    dialogue: Dialogue
    row: Utterance | None = None
    speaker: str | None = None  # whose microphone it is


class Chunk(NamedTuple):
    """As many spans of speech as Whisper takes at once."""

    stream: Stream
    spans: tuple[Span, ...]
    gains: tuple[Gain, ...] = ()  # these raise a quiet voice, and mute bleed


Speech = dict[Stream, list[Chunk]]
Words = dict[Chunk, list[Word]]


def untranscribed(corpus: Corpus, microphones: Microphones, track: int | None, rows: bool) -> list[Stream]:
    """With `rows`, a manifest's rows that have no text are transcribed too."""
    streams = []
    for dialogue in corpus.dialogues:
        recording = dialogue.recording
        lacks_times = recording and (recording.cues is None or any(None in cue[:2] for cue in recording.cues))
        if recording and lacks_times and recording.duration is not None:
            own = microphones.get(recording, [])
            if own and (recording.cues is None or len({x.source.track for x in own}) > 1):
                streams += [Stream(x.source, recording.duration, dialogue, speaker=x.speaker) for x in own]
            else:
                streams.append(Stream(AudioSource(recording.file, track=track), recording.duration, dialogue))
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
        from erc_pipeline.extractors.speech.voice_activity import speech_spans

        return [chunks_of(speech_spans(source)) for source in payloads]

    def may_be_wrong(self, entry: Entry) -> bool:
        return not entry.info  # stereo in opposite phase seemed silent

    def result(self, entries: Iterable[tuple[Stream, Entry]]) -> Speech:
        return {stream: [Chunk(stream, tuple(map(tuple, spans))) for spans in entry.info] for stream, entry in entries}


class QuietSpeechStage(Stage[Speech, Stream, dict[Stream, list[Gain]]]):
    name: ClassVar[str] = "quiet"
    decodes: ClassVar[bool] = True

    def units(self, speech: Speech) -> Iterator[Unit[Stream]]:
        return SpeechStage().units([stream for stream, chunks in speech.items() if chunks])

    def prepare(self, payloads: Sequence[AudioSource]) -> Sequence[object]:
        from erc_pipeline.extractors.speech.voice_activity import quiet_speech

        return [quiet_speech(source) for source in payloads]

    def result(self, entries: Iterable[tuple[Stream, Entry]]) -> dict[Stream, list[Gain]]:
        return {stream: list(map(tuple, entry.info)) for stream, entry in entries}


def evened(speech: Speech, quiet: Mapping[Stream, list[Gain]], microphones: Microphones) -> Speech:
    """Add the quiet speech and take out the bleed. A stream with neither keeps its chunks."""
    bleed = {own.source: own.bleed for found in microphones.values() for own in found}
    result = dict(speech)
    for stream, chunks in speech.items():
        muted = [(start, end, 0.0) for start, end in bleed.get(stream.source, ()) if stream.speaker]
        if gains := quiet.get(stream, []) + muted:
            groups = chunks_of(regained([span for chunk in chunks for span in chunk.spans], gains))
            result[stream] = [
                Chunk(stream, tuple(spans), tuple(x for x in gains if x[0] < spans[-1][1] and spans[0][0] < x[1]))
                for spans in groups
            ]
    return result


class WordsStage(UsesExtractor[Recogniser], Stage[Mapping[Chunk, str | None], Chunk, Words]):
    """Speech recognition of each chunk, in its given language or in the one that Whisper finds."""

    name: ClassVar[str] = "words"
    decodes: ClassVar[bool] = True

    def units(self, languages: Mapping[Chunk, str | None]) -> Iterator[Unit[Chunk]]:
        for chunk, language in languages.items():
            start, end = chunk.spans[0][0], chunk.spans[-1][1]
            source = chunk.stream.source._replace(start=start, end=end)
            content = (source[1:], language, *chunk.gains)
            yield Unit(chunk, content, (source, language, chunk.gains), (source.file,), source, end - start)

    def prepare(self, payloads: Sequence[tuple[AudioSource, str | None, Sequence[Gain]]]) -> Sequence[object]:
        from erc_pipeline.extractors.media.audio import read_spans
        from erc_pipeline.extractors.speech.voice_activity import peak_levelled, with_gains

        sounds = read_spans([source for source, _, _ in payloads])
        return [
            (x if isinstance(x, Missing) else peak_levelled(with_gains(x, source.start or 0, gains)), language)
            for x, (source, language, gains) in zip(sounds, payloads, strict=True)
        ]

    def compute(self, prepared: Sequence[tuple[Samples | Missing, str | None]], runtime: Runtime) -> list[Entry]:
        return [
            Entry(None if isinstance(sound, Missing) else self.pinned.words(sound, language, runtime))
            for sound, language in prepared
        ]

    def may_be_wrong(self, entry: Entry) -> bool:
        return bool(entry.info) and entry.info["language"] != "en"  # it may have been cut at the bound on tokens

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
