"""SRT, WebVTT, ASS and SSA."""

import re
from itertools import pairwise
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.transcripts.cue_text import TAG, VOICE, words_of
from erc_pipeline.inputs.transcripts.lines import TIME, stamp_seconds

VTT_ASIDE = re.compile(r"^[ \t]*\n(?:NOTE|STYLE|REGION)\b(?:(?!-->).)*(?:\n(?:(?!-->).)+$)*$", re.M)
TIMING = re.compile(r"^[ \t]*([^\s>]*\d[:.,]\d[^\s>]*?)[ \t]*-->[ \t]*(\S*).*", re.M)
# What stands above the next cue's times: its name after a blank line, or its number.
IDENTIFIER = re.compile(r"\n\n.+\n\Z|\n[ \t]*\n[ \t]*\d+\s*\Z")
STARTS_AS_SUBTITLES = re.compile(r"\s*(?:WEBVTT|\d+\s*\n[\d:.,]+ --> )")


def ass_text(text: str) -> str:
    import pysubs2

    return str(pysubs2.SSAEvent(text=text).plaintext)


def cue_blocks(file: Path, text: str) -> Transcript:
    """SRT and WebVTT. pysubs2 would drop a cue whose times have no fraction, and a last line that is a number."""
    is_vtt = text.lstrip().startswith("WEBVTT")
    _, *parts = TIMING.split(VTT_ASIDE.sub("", text) if is_vtt else text)
    if not parts and text.strip() and not is_vtt:
        raise FileError(file, f"holds no {file.suffix[1:].upper()} cues; check that it is a subtitle file")
    cues = []
    for number, (start, end, body) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True), 1):
        if not re.fullmatch(TIME, start) or not re.fullmatch(TIME, end):
            raise FileError(file, f"the times in '{start} --> {end}' cannot be read; write them as 00:01:02.500")
        if number < len(parts) / 3:
            body = IDENTIFIER.sub("", body).removesuffix(f"\n{number + 1}\n")
        cues.append(Cue(stamp_seconds(start), stamp_seconds(end), None, body.strip().replace(r"\N", "\n")))
    return Transcript(unrolled(without_highlights(cues)), "WebVTT" if is_vtt else "SRT")


def read_subtitles(file: Path) -> Transcript:
    import pysubs2

    text, kind = read_text(file), file.suffix.lower()[1:]
    if kind in ("srt", "vtt") or STARTS_AS_SUBTITLES.match(text):
        return cue_blocks(file, text)
    try:
        events = pysubs2.SSAFile.from_string(text, kind).events
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise FileError(file, f"not a readable {kind.upper()} file ({error})") from error
    if not events and text.strip() and not text.lstrip().startswith("[Script Info]"):
        raise FileError(file, f"holds no {kind.upper()} cues; check that it is a subtitle file")
    shown = [event for event in events if not event.is_comment and not event.is_drawing]
    cues = without_highlights([Cue(x.start / 1000, x.end / 1000, x.name.strip() or None, x.text) for x in shown])
    return Transcript(unrolled([cue._replace(text=ass_text(cue.text)) for cue in cues]), kind.upper())


def without_highlights(cues: list[Cue]) -> list[Cue]:
    """Whisper can show a sentence once for each of its words, with that word marked. Keep it once."""
    found = cues[:1]
    for before, cue in pairwise(cues):
        starts_again = cue.text == found[-1].text and TAG.search(cue.text)
        moved_on = cue.text != before.text and TAG.sub("", cue.text) == TAG.sub("", before.text) and not starts_again
        same_voice = cue.speaker == before.speaker and VOICE.findall(cue.text) == VOICE.findall(before.text)
        if moved_on and same_voice and (cue.start or 0) - (before.end or 0) < 1:
            found[-1] = found[-1]._replace(end=cue.end)
        else:
            found.append(cue)
    return found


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
