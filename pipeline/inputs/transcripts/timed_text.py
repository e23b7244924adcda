"""Tables of segments: Whisper's TSV and CSV, STM and RTTM."""

import re
from collections.abc import Callable
from pathlib import Path

from erc_pipeline.core.errors import FileError, NotATranscriptError
from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.numbers import seconds
from erc_pipeline.inputs.tables import NoHeaderError, Table, read_table
from erc_pipeline.inputs.transcripts.timing import in_seconds

SEGMENT_COLUMNS = {"start", "end", "speaker", "text"}
IN_MILLISECONDS = "table in milliseconds"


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


def read_stm(file: Path) -> Transcript:
    def cue_of(fields: list[str]) -> Cue | None:
        text = re.sub(r"^<\S*>\s*", "", " ".join(fields[5:]))
        cue = Cue(seconds(fields[3]), seconds(fields[4]), fields[2], text)
        return None if text.casefold() == "ignore_time_segment_in_scoring" else cue

    return Transcript(read_fields(file, "file channel speaker start end words", cue_of), "STM")


def read_rttm(file: Path) -> list[Cue]:
    def cue_of(fields: list[str]) -> Cue | None:
        if fields[1] and fields[0] != "SPEAKER":
            return None
        return Cue(seconds(fields[3]), seconds(fields[3]) + seconds(fields[4]), fields[7], "")

    return read_fields(file, "SPEAKER file channel start duration <NA> <NA> name", cue_of)


def table_segments(file: Path, table: Table) -> Transcript:
    cues = []
    for line, row in table.rows:
        try:
            start, end = (seconds(row[name]) if row.get(name) else None for name in ("start", "end"))
        except ValueError as error:
            raise FileError(file, f"row {line}: {error}") from error
        cues.append(Cue(start, end, row.get("speaker", "").strip("?") or None, row["text"]))
    scaled = in_seconds(cues)
    return Transcript(scaled, "table" if scaled == cues else IN_MILLISECONDS)


def counts_milliseconds(file: Path, table: Table) -> bool:
    """Whisper's tables do, and go on doing so when somebody adds a column of labels."""
    is_timed_text = {"start", "end", "text"} <= table.names.keys() and "file" not in table.names
    return is_timed_text and table_segments(file, table).layout == IN_MILLISECONDS


def read_segment_table(file: Path) -> Transcript:
    try:
        table = read_table(file, SEGMENT_COLUMNS, {"text"})
    except NoHeaderError as error:
        raise NotATranscriptError(file, "a table with no column 'text'") from error
    if table.names.keys() & {"file", "emotion", "dialogue"} or not table.names.keys() & {"start", "speaker"}:
        raise NotATranscriptError(file, "a manifest; to read it, give it as an input of its own")
    return table_segments(file, table)
