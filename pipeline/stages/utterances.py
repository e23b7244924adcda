"""From timed words to utterances. This is too quick to need a cache."""

from collections.abc import Sequence
from typing import NamedTuple

from erc_pipeline.core.records import Corpus, Cue, Dialogue, Recording, Word
from erc_pipeline.extractors.speech.sentences import Span, align, padded, sentences, spoken
from erc_pipeline.extractors.speech.turn_lookup import TurnLookup
from erc_pipeline.stages.speech import ChannelTurns, Speech, Stream, Words, channel_speaker


class Transcription(NamedTuple):
    stream: Stream
    speech: list[Span]
    words: list[Word]
    complete: bool  # no part of it failed


def make_utterances(
    corpus: Corpus, streams: Sequence[Stream], speech: Speech, words: Words, calls: ChannelTurns
) -> None:
    by_dialogue: dict[Dialogue, list[Transcription]] = {}
    for stream in streams:
        chunks = speech.get(stream, [])
        spans = [span for chunk in chunks for span in chunk.spans]
        said = [word for chunk in chunks for word in words.get(chunk, ())]
        complete = stream in speech and all(chunk in words for chunk in chunks)
        by_dialogue.setdefault(stream.dialogue, []).append(Transcription(stream, spans, said, complete))
        if stream.row and said:
            stream.row.text, stream.row.language = spoken(said), said[0].language
    for dialogue, recording in corpus.recordings():
        turns = TurnLookup(calls.get(recording) or recording.turns or [])
        if found := by_dialogue.get(dialogue):
            cues = aligned(recording, found[0]) if recording.cues else recognised(recording, found, turns)
            dialogue.take_cues(cues, recording.transcript or recording.file)
            if all(part.complete for part in found) and all(cue.start is None for cue in cues):
                unmatched = f"its speech does not match {recording.transcript}, so only the text is used"
                corpus.notes.append(f"{recording.file}: {unmatched if cues else 'no speech was found'}.")
        if turns.turns:
            name_from_turns(dialogue, turns)
    lost = {dialogue for dialogue, recording in corpus.recordings() if str(recording.file) in corpus.failed_files}
    corpus.dialogues = [dialogue for dialogue in corpus.dialogues if dialogue.utterances or dialogue not in lost]


def recognised(recording: Recording, transcriptions: Sequence[Transcription], turns: TurnLookup) -> list[Cue]:
    cues = []
    for stream, speech, words, _ in transcriptions:
        channel = stream.source.channel
        if channel is None:
            words = [word._replace(speaker=turns.speaker(word.start, word.end)) for word in words]
        groups = sentences(words)
        spans = padded([(group[0].start, group[-1].end) for group in groups], speech, recording.duration or 0)
        for group, (start, end) in zip(groups, spans, strict=True):
            if channel is None:
                cues.append(Cue(start, end, group[0].speaker, spoken(group), group[0].language, words=group))
            elif turns.share(start, end, channel_speaker(channel)) > 0.1:  # else it is the other side's echo
                cues.append(Cue(start, end, channel_speaker(channel), spoken(group), group[0].language, channel))
    return sorted(cues, key=lambda cue: cue.start or 0)


def aligned(recording: Recording, transcription: Transcription) -> list[Cue]:
    cues, words = recording.cues or [], transcription.words
    spans = align([cue.text for cue in cues], words)
    widened = iter(padded([span for span in spans if span], transcription.speech, recording.duration or 0))
    times = [next(widened) if span else (None, None) for span in spans]
    return [cue._replace(start=start, end=end) for cue, (start, end) in zip(cues, times, strict=True)]


def name_from_turns(dialogue: Dialogue, turns: TurnLookup) -> None:
    """Names in a transcript win, so with any of those the turns are not used."""
    if not any(utterance.speaker for utterance in dialogue.utterances):
        for utterance in dialogue.utterances:
            if utterance.audio and utterance.start is not None and utterance.end is not None:
                turn = turns.turn(utterance.start, utterance.end)
                utterance.speaker, utterance.audio = turn.speaker, utterance.audio._replace(channel=turn.channel)
