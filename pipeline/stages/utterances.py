"""From timed words to utterances. This is too quick to need a cache."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erc_pipeline.core.records import Corpus, Cue, Dialogue, Recording, Word
from erc_pipeline.extractors.speech.sentences import Span, align, padded, sentences, spoken
from erc_pipeline.extractors.speech.turn_lookup import TurnLookup
from erc_pipeline.inputs.transcripts.timing import has_times, stretches, with_times
from erc_pipeline.stages.speech import ChannelTurns, Speech, Stream, Words, channel_speaker, to_recognise

STAMP_ERROR = 0.5  # seconds; most stamps are whole ones


class Transcription(NamedTuple):
    stream: Stream
    speech: list[Span]
    words: list[Word]
    complete: bool  # no part of it failed


def make_utterances(
    corpus: Corpus, streams: Sequence[Stream], speech: Speech, words: Words, calls: ChannelTurns
) -> None:
    by_dialogue: dict[Dialogue, list[Transcription]] = {}
    unrecognised = set(to_recognise(speech)) - words.keys()
    for stream in streams:
        chunks = speech.get(stream, [])
        spans = [span for chunk in chunks for span in chunk.spans]
        said = [word for chunk in chunks for word in words.get(chunk, ())]
        complete = stream in speech and not unrecognised.intersection(chunks)
        by_dialogue.setdefault(stream.dialogue, []).append(Transcription(stream, spans, said, complete))
        if stream.row and said:
            stream.row.text, stream.row.language = spoken(said), said[0].language
    for dialogue, recording in corpus.recordings():
        turns = TurnLookup(calls.get(recording) or recording.turns or [])
        if found := by_dialogue.get(dialogue):
            cues = aligned(recording, found[0]) if recording.cues else recognised(recording, found, turns)
            unmatched = all(part.complete for part in found) and not has_times(cues)
            if unmatched and recording.may_be_notes:
                corpus.notes.append(f"{recording.transcript}: not used, as it does not match the recording's speech.")
                recording.transcript, cues = None, recognised(recording, found, turns)
            elif unmatched:
                text_only = f"its speech does not match {recording.transcript}, so only the text is used"
                corpus.notes.append(f"{recording.file}: {text_only if cues else 'no speech was found'}.")
            dialogue.take_cues(cues, recording.transcript or recording.file)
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
    """Find the times that the transcript lacks. Those that it states are kept."""
    stated, (_, speech, words, _), duration = recording.cues or [], transcription, recording.duration or 0
    cues = []
    for start, end, group in stretches(stated):
        if group[-1].start is not None:
            cues += group
            continue
        said = [word for word in words if start - STAMP_ERROR < word.end and word.start < end + STAMP_ERROR]
        spans = align([cue.text for cue in group], said)
        widened = iter(np.clip(padded([span for span in spans if span], speech, duration), start, end).tolist())
        for cue, span in zip(group, spans, strict=True):
            first, last = next(widened) if span else (None, None)
            cues.append(cue._replace(start=first if cue.start is None else cue.start, end=cue.end or last))
    if not has_times(stated):
        return cues
    estimated = with_times(cues, duration)
    return [
        cue._replace(end=speech_end(cue, speech, cue is estimated[-1])) if known.end is None else cue
        for known, cue in zip(cues, estimated, strict=True)
    ]


def speech_end(cue: Cue, speech: Sequence[Span], is_last: bool) -> float:
    """A turn ends where its speech does, if that is before the next. The last may outlast its estimate."""
    start, end = cue.start or 0, cue.end or 0
    latest = end + (end - start) + 2 if is_last else end
    index = bisect_left(speech, (latest - STAMP_ERROR,))  # what starts later is the next turn
    return min(speech[index - 1][1], latest) if index and speech[index - 1][1] > start + STAMP_ERROR else end


def name_from_turns(dialogue: Dialogue, turns: TurnLookup) -> None:
    """Names in a transcript win, so with any of those the turns are not used."""
    if not any(utterance.speaker for utterance in dialogue.utterances):
        for utterance in dialogue.utterances:
            if utterance.audio and utterance.start is not None and utterance.end is not None:
                turn = turns.turn(utterance.start, utterance.end)
                utterance.speaker, utterance.audio = turn.speaker, utterance.audio._replace(channel=turn.channel)
