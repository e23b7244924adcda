"""Any transcript as clean cues in time order."""

from collections.abc import Callable, Sequence
from pathlib import Path

from erc_pipeline.core.errors import FileError, NotATranscriptError
from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.tables import TABLE_SUFFIXES
from erc_pipeline.inputs.transcripts.chat import read_chat
from erc_pipeline.inputs.transcripts.cue_text import clean_cues
from erc_pipeline.inputs.transcripts.documents import html_text, rtf_text, word_text
from erc_pipeline.inputs.transcripts.json_layouts import read_json
from erc_pipeline.inputs.transcripts.subtitles import STARTS_AS_SUBTITLES, ass_text, cue_blocks, read_subtitles
from erc_pipeline.inputs.transcripts.tiers import read_eaf, read_textgrid
from erc_pipeline.inputs.transcripts.timed_text import language_code, read_segment_table, read_stm
from erc_pipeline.inputs.transcripts.timing import cut_if_long, with_times
from erc_pipeline.inputs.transcripts.turns import read_turns

DOCUMENTS: dict[str, Callable[[Path], str]] = {
    ".docx": word_text,
    ".rtf": rtf_text,
    ".txt": read_text,
    ".html": html_text,
}


def read_document(file: Path) -> Transcript:
    text = DOCUMENTS[file.suffix.lower()](file)
    return cue_blocks(file, text) if STARTS_AS_SUBTITLES.match(text) else read_turns(text)


def refuse_document(file: Path) -> Transcript:
    error_type = NotATranscriptError if file.suffix.lower() == ".pdf" else FileError  # a PDF may well be slides
    raise error_type(file, f"a {file.suffix.lower()} document cannot be read; save it as .docx or text")


# Where a recording has several, the earliest kind here is used.
READERS: dict[str, Callable[[Path], Transcript]] = {
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa"), read_subtitles),
    ".eaf": read_eaf,
    ".textgrid": read_textgrid,
    ".stm": read_stm,
    ".cha": read_chat,
    ".json": read_json,
    **dict.fromkeys(TABLE_SUFFIXES, read_segment_table),
    **dict.fromkeys(DOCUMENTS, read_document),
    **dict.fromkeys((".doc", ".odt", ".pages", ".pdf"), refuse_document),
}


def in_order(cues: Sequence[Cue]) -> list[Cue]:
    """A cue with no start stays after the one above it."""
    starts, latest = [], 0.0
    for cue in cues:
        starts.append(latest := latest if cue.start is None else cue.start)
    return [cues[index] for index in sorted(range(len(cues)), key=starts.__getitem__)]


def open_transcript(file: Path) -> Transcript:
    """Its cues have only the times that the file states."""
    reader = READERS.get(file.suffix.lower())
    if not reader:
        readable = " ".join(suffix for suffix, known in READERS.items() if known is not refuse_document)
        raise FileError(file, f"not a kind of transcript that can be read; use one of {readable}")
    found = reader(file)
    # One cue that ends before it starts costs its own sound and picture, not the whole file.
    cues = [cue if cue.end is None else cue._replace(end=max(cue.start or 0, cue.end)) for cue in found.cues]
    cues = clean_cues(in_order(cues))
    if reader in (read_document, read_json):  # other formats' rows are their author's units
        cues = [part for cue in cues for part in cut_if_long(cue)]
    return found._replace(cues=cues)


def read_transcript(file: Path) -> list[Cue]:
    return with_times(open_transcript(file).cues)


def embedded_cues(events: Sequence[tuple[float, float, str]], language: str | None) -> list[Cue]:
    """FFmpeg gives every text track as ASS events: order, layer, style, name, three margins, effect, text."""
    split = [(max(0.0, start), end, event.split(",", 8)) for start, end, event in events]
    code = language_code(language)
    cues = [Cue(round(a, 3), round(b, 3), x[3] or None, ass_text(x[-1]), code) for a, b, x in split]
    return clean_cues(in_order(cues))
