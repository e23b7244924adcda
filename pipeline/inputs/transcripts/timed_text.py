"""Whisper's and WhisperX's JSON, STM, RTTM, and plain lines."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Cue
from erc_pipeline.core.results import Json
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.numbers import seconds


class NotATranscriptError(FileError):
    """A sound file of some other kind, such as a downloader's notes."""


def segment_cue(segment: Json, language: str | None) -> Cue:
    start, end = segment["timestamp"] if "timestamp" in segment else (segment["start"], segment["end"])
    if not isinstance(segment["text"], str):
        raise ValueError("its text is not a string")
    speaker = segment.get("speaker")
    times = seconds(str(start)), seconds(str(start if end is None else end))
    return Cue(*times, None if speaker in (None, "") else str(speaker), segment["text"], language)


def read_whisper_json(file: Path) -> list[Cue]:
    try:
        data = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise FileError(file, f"not valid JSON ({error})") from error
    segments = data.get("segments", data.get("chunks")) if isinstance(data, dict) else data
    if not isinstance(segments, list):
        raise NotATranscriptError(file, 'has no list of "segments", so it is not a Whisper transcript')
    language = language_code(data.get("language")) if isinstance(data, dict) else None
    cues = []
    for index, segment in enumerate(segments):
        try:
            cues.append(segment_cue(segment, language))
        except (KeyError, TypeError, ValueError) as error:
            raise FileError(file, f"segment {index} needs a start, an end and a text ({error})") from error
    return cues


def language_code(name: object) -> str | None:
    """Only English is told apart by name: "English", "eng" and "en-GB" are all "en"."""
    code = name.strip().casefold().replace("_", "-").split("-")[0] if isinstance(name, str) else ""
    return "en" if code in ("eng", "english") else None if code in ("", "auto", "mul", "und", "unknown") else code


def read_fields(file: Path, form: str, cue_of: Callable[[list[str]], Cue | None]) -> list[Cue]:
    cues, recordings = [], set()
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith(";;"):
            try:
                cue = cue_of(line.split())
            except (IndexError, ValueError) as error:
                raise FileError(file, f"line {number} is not `{form}`") from error
            cues += [cue] if cue else []
            recordings.add(line.split()[form.split().index("file")])
    if len(recordings) > 1:
        raise FileError(file, f"covers {len(recordings)} recordings; give each its own file")
    return cues


def read_stm(file: Path) -> list[Cue]:
    def cue_of(fields: list[str]) -> Cue | None:
        text = re.sub(r"^<\S*>\s*", "", " ".join(fields[5:]))
        cue = Cue(seconds(fields[3]), seconds(fields[4]), fields[2], text)
        return None if text.casefold() == "ignore_time_segment_in_scoring" else cue

    return read_fields(file, "file channel speaker start end words", cue_of)


def read_rttm(file: Path) -> list[Cue]:
    def cue_of(fields: list[str]) -> Cue | None:
        if fields[1] and fields[0] != "SPEAKER":
            return None
        return Cue(seconds(fields[3]), seconds(fields[3]) + seconds(fields[4]), fields[7], "")

    return read_fields(file, "SPEAKER file channel start duration <NA> <NA> name", cue_of)


def read_lines(file: Path) -> list[Cue]:
    # A name may stand on a line of its own, above its words.
    text = re.sub(r"^([^\n:]{1,40}:)[ \t]*\n+(?![^\n:]{1,40}:)", r"\1 ", read_text(file), flags=re.M)
    return [Cue(None, None, None, line) for line in text.split("\n")]
