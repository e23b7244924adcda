"""From timed words to utterances. This is too quick to need a cache."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erc_pipeline.core.records import Corpus, Cue, Dialogue, Recording, Word
from erc_pipeline.extractors.speech.sentences import Span, align, padded, sentences, spoken
from erc_pipeline.extractors.speech.turn_lookup import TurnLookup
from erc_pipeline.inputs.transcripts.timing import has_times, stretches, with_times
from erc_pipeline.stages.microphones import Microphones
from erc_pipeline.stages.speech import Speech, Stream, Words, to_recognise

STAMP_ERROR = 0.5  # seconds; most stamps are whole ones


class Transcription(NamedTuple):
    stream: Stream
    speech: list[Span]
    words: list[Word]
    complete: bool  # no part of it failed


def make_utterances(
    corpus: Corpus, streams: Sequence[Stream], speech: Speech, words: Words, microphones: Microphones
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
        own = [Cue(*span, x.speaker, "", source=x.source) for x in microphones.get(recording, ()) for span in x.turns]
        turns = TurnLookup(recording.turns or [])
        if found := by_dialogue.get(dialogue):
            cues = aligned(recording, found) if recording.cues else recognised(recording, found, turns)
            unmatched = all(part.complete for part in found) and not has_times(cues)
            if unmatched and recording.may_be_notes:
                corpus.notes.append(f"{recording.transcript}: not used, as it does not match the recording's speech.")
                recording.transcript, cues = None, recognised(recording, found, turns)
            elif unmatched:
                text_only = f"its speech does not match {recording.transcript}, so only the text is used"
                corpus.notes.append(f"{recording.file}: {text_only if cues else 'no speech was found'}.")
            dialogue.take_cues(cues, recording.transcript or recording.file)
        name_from_turns(dialogue, turns)
        if recording.transcript:
            give_microphones(dialogue, recording, TurnLookup(own))
    lost = {dialogue for dialogue, recording in corpus.recordings() if str(recording.file) in corpus.failed_files}
    corpus.dialogues = [dialogue for dialogue in corpus.dialogues if dialogue.utterances or dialogue not in lost]


def recognised(recording: Recording, transcriptions: Sequence[Transcription], turns: TurnLookup) -> list[Cue]:
    cues = []
    for stream, speech, words, _ in transcriptions:
        words = [word._replace(speaker=turns.speaker(word.start, word.end)) for word in words]
        groups = sentences(words)
        spans = padded([(group[0].start, group[-1].end) for group in groups], speech, recording.duration or 0)
        for group, (start, end) in zip(groups, spans, strict=True):
            speaker, source = group[0].speaker or stream.speaker, stream.source if stream.speaker else None
            cues.append(Cue(start, end, speaker, spoken(group), group[0].language, source, group))
    return sorted(cues, key=lambda cue: cue.start or 0)


def aligned(recording: Recording, transcriptions: Sequence[Transcription]) -> list[Cue]:
    """Find the times that the transcript lacks. Those that it states are kept."""
    stated, duration = recording.cues or [], recording.duration or 0
    speech = sorted(span for each in transcriptions for span in each.speech)
    words = transcriptions[0].words
    if len(transcriptions) > 1:
        groups = (group for each in transcriptions for group in sentences(each.words))
        words = [word for group in sorted(groups, key=lambda group: group[0].start) for word in group]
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
    if turns.turns and not any(utterance.speaker for utterance in dialogue.utterances):
        for utterance in dialogue.utterances:
            if utterance.audio and utterance.start is not None and utterance.end is not None:
                utterance.speaker = turns.speaker(utterance.start, utterance.end)


def give_microphones(dialogue: Dialogue, recording: Recording, turns: TurnLookup) -> None:
    """A transcript's line takes the sound of the microphone that speaks most in it, and its name if none has one."""
    named = any(utterance.speaker for utterance in dialogue.utterances)
    for utterance in dialogue.utterances if turns.turns else ():
        if utterance.audio and utterance.start is not None and utterance.end is not None:
            turn = turns.turn(utterance.start, utterance.end)
            utterance.use_media(recording.file, turn.source)
            utterance.speaker = utterance.speaker if named else turn.speaker
