"""Any transcript as clean cues in time order."""

from collections.abc import Callable, Sequence
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Cue
from erc_pipeline.inputs.transcripts.cue_text import clean_cues
from erc_pipeline.inputs.transcripts.subtitles import ass_text, read_subtitles
from erc_pipeline.inputs.transcripts.tiers import read_eaf, read_textgrid
from erc_pipeline.inputs.transcripts.timed_text import language_code, read_lines, read_stm, read_whisper_json

# Where a recording has several, the earliest kind here is used.
READERS: dict[str, Callable[[Path], list[Cue]]] = {
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa"), read_subtitles),
    ".eaf": read_eaf,
    ".textgrid": read_textgrid,
    ".stm": read_stm,
    ".json": read_whisper_json,
    ".txt": read_lines,
}


def in_order(cues: Sequence[Cue]) -> list[Cue]:
    return clean_cues(sorted(cues, key=lambda cue: cue.start or 0))


def read_transcript(file: Path) -> list[Cue]:
    if file.suffix.lower() not in READERS:
        raise FileError(file, f"not a kind of transcript that can be read; use one of {' '.join(READERS)}")
    cues = READERS[file.suffix.lower()](file)
    # One cue that ends before it starts costs its own sound and picture, not the whole file.
    return in_order([cue._replace(end=max(cue.start, cue.end or 0)) if cue.start else cue for cue in cues])


def embedded_cues(events: Sequence[tuple[float, float, str]], language: str | None) -> list[Cue]:
    """FFmpeg gives every text track as ASS events: order, layer, style, name, three margins, effect, text."""
    split = [(max(0.0, start), end, event.split(",", 8)) for start, end, event in events]
    code = language_code(language)
    return in_order([Cue(round(a, 3), round(b, 3), x[3] or None, ass_text(x[-1]), code) for a, b, x in split])
