"""SRT, WebVTT, ASS and SSA."""

import re
from itertools import pairwise
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Cue
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.transcripts.cue_text import words_of

# pysubs2 reads WebVTT as if it were SRT, and would take these for the words of the cue before them.
VTT_ASIDE = re.compile(r"^[ \t]*\n(?:NOTE|STYLE|REGION)\b(?:(?!-->).)*(?:\n(?:(?!-->).)+$)*$", re.M)
VTT_IDENTIFIER = re.compile(r"(?<=\n\n)(?:(?!-->).)+\n(?=.*-->)")
TIMING = re.compile(r"^\s*\S*\d\S*\s*-->.*", re.M)


def ass_text(text: str) -> str:
    import pysubs2

    return str(pysubs2.SSAEvent(text=text).plaintext)


def read_subtitles(file: Path) -> list[Cue]:
    import pysubs2

    text = read_text(file)
    kind = "vtt" if text.lstrip().startswith("WEBVTT") else file.suffix.lower()[1:]
    if kind == "vtt":
        text = VTT_IDENTIFIER.sub("", VTT_ASIDE.sub("", text))
    if kind in ("srt", "vtt"):
        stamp = pysubs2.formats.get_format_class(kind).TIMESTAMP  # type: ignore[attr-defined]
        for timing in TIMING.findall(text):
            if len(stamp.findall(timing)) != 2:
                raise FileError(file, f"the times in {timing.strip()!r} cannot be read; write them as 00:01:02.500")
    try:
        events = pysubs2.SSAFile.from_string(text, kind, keep_html_tags=True).events
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise FileError(file, f"not a readable {kind.upper()} file ({error})") from error
    if not events and text.strip() and not text.lstrip().startswith(("WEBVTT", "[Script Info]")):
        raise FileError(file, f"holds no {kind.upper()} cues; check that it is a subtitle file")
    cues = [
        Cue(
            event.start / 1000,
            event.end / 1000,
            event.name.strip() or None,
            ass_text(event.text) if kind in ("ass", "ssa") else event.text.replace(r"\N", "\n"),
        )
        for event in events
        if not event.is_comment and not (kind in ("ass", "ssa") and event.is_drawing)
    ]
    return unrolled(cues)


def unrolled(cues: list[Cue]) -> list[Cue]:
    """YouTube shows each line again above the next one. Keep each line once."""
    lines = [[line for line in cue.text.split("\n") if words_of(line)] for cue in cues]
    plain = [list(map(words_of, shown)) for shown in lines]
    repeats = [0] + [
        max((size for size in range(1, min(len(after), 4) + 1) if before[-size:] == after[:size]), default=0)
        for before, after in pairwise(plain)
    ]
    # People repeat themselves too, but then the line is not carried above a new one.
    rolled = sum(0 < count < len(shown) for count, shown in zip(repeats, lines, strict=False))
    if not rolled or sum(map(bool, repeats)) < 0.3 * len(cues):
        return cues
    return [cue._replace(text="\n".join(shown[count:])) for cue, shown, count in zip(cues, lines, repeats, strict=True)]
