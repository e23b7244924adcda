"""From sound to utterances, where no timed transcript gives them: channels, then speech, then words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from erc_pipeline.cache import Entry, user_folder
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.recognition import Recogniser
from erc_pipeline.extractors.sentences import Word, align, padded, placed, sentences
from erc_pipeline.records import Corpus, Cue, Dialogue, Recording, Utterance
from erc_pipeline.sources import AudioSource, Missing
from erc_pipeline.stages.base import ExtractorStage, Stage, Unit
from erc_pipeline.turn_lookup import TurnLookup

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
    track: int | None = None

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for one in corpus.scratch["listenings"]:
            for index, spans in enumerate(one.chunks or ()):
                source = one.source._replace(start=spans[0][0], end=spans[-1][1])
                yield Unit(source[1:], source, (one, index), (source.file,), source, spans[-1][1] - spans[0][0])

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.audio_decoding import read_spans
        from erc_pipeline.extractors.voice_activity import peak_levelled

        return [span if isinstance(span, Missing) else peak_levelled(span) for span in read_spans(payloads)]

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        store = user_folder() / "whisper"
        return [Entry(None if isinstance(x, Missing) else self.pinned.words(x, runtime, store)) for x in prepared]

    def accept(self, unit: Unit, entry: Entry) -> None:
        one, index = unit.target
        if entry.info:
            one.heard[index] = placed(entry.info["words"], one.chunks[index], entry.info["language"])

    def conclude(self, corpus: Corpus) -> None:
        by_dialogue: dict[Dialogue, list[Listening]] = {}
        for one in corpus.scratch.pop("listenings"):
            by_dialogue.setdefault(one.dialogue, []).append(one)
        for dialogue, listenings in by_dialogue.items():
            settle_language(listenings)
            if recording := dialogue.recording:
                finished = all(one.chunks is not None and len(one.heard) == len(one.chunks) for one in listenings)
                cues = aligned(recording, listenings[0]) if recording.cues else recognised(recording, listenings)
                dialogue.take_cues(cues, recording.transcript or recording.file)
                if finished and all(cue.start is None for cue in cues):
                    unmatched = f"its speech does not match {recording.transcript}, so only the text is used"
                    corpus.notes.append(f"{recording.file}: {unmatched if cues else 'no speech was found'}.")
            for one in listenings:
                if one.utterance and (words := one.words()):
                    one.utterance.text, one.utterance.language = spoken(words), words[0].language
        failed = corpus.failed_files
        corpus.dialogues = [
            d for d in corpus.dialogues if d.utterances or not d.recording or str(d.recording.file) not in failed
        ]
        for dialogue, recording in corpus.recordings():
            if recording.turns:
                name_from_turns(dialogue, TurnLookup(recording.turns))
        for utterance in corpus.utterances() if self.track is not None else ():
            utterance.audio = utterance.audio and utterance.audio._replace(track=self.track)


def spoken(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def settle_language(listenings: Sequence[Listening]) -> None:
    """A word or two says little of the language: such chunks take the dialogue's."""
    votes = Counter(word.language for one in listenings for word in one.words())
    for one in listenings:
        for index, words in one.heard.items():
            if len(words) < ENOUGH_TO_TELL_LANGUAGE:
                one.heard[index] = [word._replace(language=votes.most_common(1)[0][0]) for word in words]


def recognised(recording: Recording, listenings: Sequence[Listening]) -> list[Cue]:
    turns = TurnLookup(recording.turns or [])
    cues = []
    for one in listenings:
        channel = one.source.channel
        words = one.words()
        if channel is None:
            words = [word._replace(speaker=turns.speaker(word.start, word.end)) for word in words]
        groups = sentences(words)
        spans = padded([(group[0].start, group[-1].end) for group in groups], recording.duration or 0)
        for group, (start, end) in zip(groups, spans, strict=True):
            if channel is None:
                cues.append(Cue(start, end, group[0].speaker, spoken(group), group[0].language))
            elif turns.share(start, end, channel_speaker(channel)) > 0.1:  # else it is the other side's echo
                cues.append(Cue(start, end, channel_speaker(channel), spoken(group), group[0].language, channel))
    return sorted(cues, key=lambda cue: cue.start or 0)


def aligned(recording: Recording, listening: Listening) -> list[Cue]:
    cues, words = recording.cues or [], listening.words()
    spans = align([cue.text for cue in cues], words)
    widened = iter(padded([span for span in spans if span], recording.duration or 0))
    times = [next(widened) if span else (None, None) for span in spans]
    return [cue._replace(start=start, end=end) for cue, (start, end) in zip(cues, times, strict=True)]


def name_from_turns(dialogue: Dialogue, turns: TurnLookup) -> None:
    """Names in a transcript win, so with any of those the turns are not used."""
    if not any(one.speaker for one in dialogue.utterances):
        for one in dialogue.utterances:
            if one.audio and one.start is not None and one.end is not None:
                turn = turns.turn(one.start, one.end)
                one.speaker, one.audio = turn.speaker, one.audio._replace(channel=turn.channel)
