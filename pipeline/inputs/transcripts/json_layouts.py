"""Speech recognisers' JSON. A layout says where the segments are, and where each keeps its fields."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from erc_pipeline.core.errors import FileError, NotATranscriptError
from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.core.text_files import read_text
from erc_pipeline.extractors.speech.turn_lookup import TurnLookup
from erc_pipeline.inputs.numbers import seconds
from erc_pipeline.inputs.transcripts.timed_text import language_code
from erc_pipeline.inputs.transcripts.timing import in_seconds, is_word_list, joined_words

# Paths are dotted, and "a|b" is whichever is there.
LANGUAGE = "language|result.language|results.language_code|language_code"
SPEAKER = "speaker|speaker_label|channel_label"


class Layout(NamedTuple):
    name: str
    segments: str
    start: str = "start|timestamp.0"
    end: str = "end|timestamp.1"
    text: str = "text"
    words: bool = False  # each segment is one word


LAYOUTS = [
    Layout("Whisper", "segments"),
    Layout("insanely-fast-whisper", "speakers"),
    Layout("insanely-fast-whisper", "chunks"),
    Layout("whisper.cpp", "transcription", "timestamps.from|offsets.from", "timestamps.to|offsets.to"),
    Layout("Amazon Transcribe", "results.audio_segments", "start_time", "end_time", "transcript"),
    Layout("Amazon Transcribe", "results.items", "start_time", "end_time", "alternatives.0.content", words=True),
    Layout("Deepgram", "results.utterances", text="transcript"),
    Layout("AssemblyAI", "utterances"),
]
TURNS = Layout("Amazon Transcribe", "results.speaker_labels.segments", "start_time", "end_time", "speaker_label")


def at(data: Any, paths: str) -> Any:
    for path in paths.split("|"):
        value = data
        for key in path.split("."):
            fields = {str(index): x for index, x in enumerate(value[:2])} if isinstance(value, list) else value
            value = fields.get(key) if isinstance(fields, dict) else None
        if value is not None:
            return value
    return None


def segment_cues(file: Path, data: Any, layout: Layout) -> list[Cue]:
    cues: list[Cue] = []
    language = language_code(at(data, LANGUAGE))
    for index, segment in enumerate(at(data, layout.segments) or ()):
        start, end, text, speaker = (at(segment, path) for path in (layout.start, layout.end, layout.text, SPEAKER))
        try:
            if not isinstance(text, str):
                raise ValueError("its text is not a string")
            if start is None and cues and layout.words:  # punctuation
                cues[-1] = cues[-1]._replace(text=cues[-1].text + text)
            else:
                times = seconds(str(start)), None if end is None else seconds(str(end))
                cues.append(Cue(*times, None if speaker in (None, "", "?") else str(speaker), text, language))
        except ValueError as error:
            raise FileError(file, f"segment {index} needs a start, an end and a text ({error})") from error
    return in_seconds(cues)


def read_json(file: Path) -> Transcript:
    text = read_text(file)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(file, f"not valid JSON ({error})") from error
    has_words = bool(re.search(r'"(?:text|transcript|words?|monologues)"\s*:', text)) and at(data, "dialogues") is None
    data = {"segments": data} if isinstance(data, list) and has_words else data
    lists = [layout for layout in LAYOUTS if isinstance(at(data, layout.segments), list)]
    if not lists:
        error_type = FileError if has_words else NotATranscriptError
        raise error_type(file, 'has no list of "segments", nor any other layout of transcript that can be read')
    layout = max(lists, key=lambda layout: at(data, f"{layout.segments}.0.{layout.text}") is not None)
    cues = segment_cues(file, data, layout)
    if not any(cue.speaker for cue in cues) and isinstance(at(data, TURNS.segments), list):
        turns = TurnLookup(segment_cues(file, data, TURNS))
        cues = [cue._replace(speaker=turns.speaker(cue.start or 0, cue.end or 0)) for cue in cues]
    return Transcript(joined_words(cues) if layout.words or is_word_list(cues) else cues, f"{layout.name} JSON")
