"""From timed words to utterances."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from erc_pipeline.extractors.sentences import align, padded, sentences, spoken
from erc_pipeline.records import Corpus, Cue, Dialogue, Recording
from erc_pipeline.stages.base import Stage, Unit
from erc_pipeline.stages.transcript import Listening, by_dialogue, channel_speaker
from erc_pipeline.turn_lookup import TurnLookup


@dataclass(frozen=True)
class UtterancesStage(Stage):
    name: ClassVar[str] = "utterances"
    reads: ClassVar[tuple[str, ...]] = ("strays",)
    track: int | None = None

    def units(self, corpus: Corpus) -> Iterable[Unit]:
        return ()

    def conclude(self, corpus: Corpus) -> None:
        for dialogue, listenings in by_dialogue(corpus.scratch.pop("listenings")).items():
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


def recognised(recording: Recording, listenings: Sequence[Listening]) -> list[Cue]:
    turns = TurnLookup(recording.turns or [])
    cues = []
    for one in listenings:
        channel = one.source.channel
        words = one.words()
        if channel is None:
            words = [word._replace(speaker=turns.speaker(word.start, word.end)) for word in words]
        groups = sentences(words)
        spans = padded([(group[0].start, group[-1].end) for group in groups], one.speech(), recording.duration or 0)
        for group, (start, end) in zip(groups, spans, strict=True):
            if channel is None:
                cues.append(Cue(start, end, group[0].speaker, spoken(group), group[0].language, words=group))
            elif turns.share(start, end, channel_speaker(channel)) > 0.1:  # else it is the other side's echo
                cues.append(Cue(start, end, channel_speaker(channel), spoken(group), group[0].language, channel))
    return sorted(cues, key=lambda cue: cue.start or 0)


def aligned(recording: Recording, listening: Listening) -> list[Cue]:
    cues, words = recording.cues or [], listening.words()
    spans = align([cue.text for cue in cues], words)
    widened = iter(padded([span for span in spans if span], listening.speech(), recording.duration or 0))
    times = [next(widened) if span else (None, None) for span in spans]
    return [cue._replace(start=start, end=end) for cue, (start, end) in zip(cues, times, strict=True)]


def name_from_turns(dialogue: Dialogue, turns: TurnLookup) -> None:
    """Names in a transcript win, so with any of those the turns are not used."""
    if not any(one.speaker for one in dialogue.utterances):
        for one in dialogue.utterances:
            if one.audio and one.start is not None and one.end is not None:
                turn = turns.turn(one.start, one.end)
                one.speaker, one.audio = turn.speaker, one.audio._replace(channel=turn.channel)
