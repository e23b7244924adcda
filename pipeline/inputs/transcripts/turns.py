"""From a typed transcript's lines to its turns, without its title, notices and footer."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.inputs.transcripts.cue_text import FIELDS, looks_like_name, words_of
from erc_pipeline.inputs.transcripts.lines import STAMP, Line, find_names, find_stamps, stamp_seconds

NOTICE = re.compile(
    r"\W*(?:(?:transcribed|transcript(?:ion)? (?:generated|created|provided)) (?:by|with)\b.{,60}"
    r"|this (?:editable )?transcript was (?:computer|auto|exported).*|(?:meeting|transcription) ended after [\d:]+"
    r"|transcription for \S+|[^:.]{,60} (?:(?:started|stopped) transcription|(?:joined|left) the meeting(?=$))"
    r"|end of (?:the )?(?:transcript|interview|recording|audio|file)|page \d+(?: of \d+)?|part \d+ of \d+ ends [\[\d:]+"
    r")\W*|[-=_*~ ]{3,}",
    re.I,
)
ROLE = re.compile(r"interviewe[re]|participant|respondent|moderator|facilitator|researcher|narrator|speaker|name", re.I)
GREETING = re.compile(r"(?:good|hello|hey|hi|ok|okay|right|so|thanks?|welcome|yeah|yes)\b", re.I)
CREDIT = re.compile(r"transcri|generated|rights reserved|©|http|www\.", re.I)
FINISHED = re.compile(r"[.?!…。？！।؟][\"'”’)/ ]*$")
STAMP_IN_TEXT = re.compile(rf"(?=[\[#]|\(\d+:\d\d:|\([\d:]+\)$|(?<=[.?!] )\d+:\d\d:[\d.,]+$){STAMP}(?: -(?= ))?")
INTERJECTION = re.compile(r"//\s*([^:/]{1,40}):\s(.*?)(?://|$)|\(([^:()]{1,40}):\s([^()]*)\)")
# Markdown, a console's colours, paragraph numbers, the mark of an overlap, and padding.
DECORATION = re.compile(r"\*\*|^#+ |\x1b\[[\d;]*m|^\d+\.?(?:\t|  +)(?=.{,60}[\t:])|^//|(?<=\s{8})\s+")
PLAIN_TEXT = "text with no names or times"
HOUR = 3600


@dataclass
class Turn:
    name: str | None = None
    stamp: re.Match[str] | None = None
    lines: list[Line] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(line.words for line in self.lines if line.words)


def is_finished(text: str) -> bool:
    return bool(FINISHED.search(words_of(STAMP_IN_TEXT.sub("", text[-200:]))))


def without_notices(lines: Sequence[Line]) -> list[Line]:
    """Fields such as "Date: 4 May" stand above the first sentence or below the last."""
    kept = [line for line in lines if not NOTICE.fullmatch(line.words)]
    fields = set()
    for from_edge in (kept, kept[::-1]):
        margin = takewhile(lambda line: FIELDS.match(line.words) or not is_finished(line.words), from_edge)
        fields |= {line for line in margin if FIELDS.match(line.words)}
    return [line for line in kept if line not in fields]


def grouped(lines: Sequence[Line]) -> list[Turn]:
    """A name or a stamp starts a turn, unless the turn above has no words yet and lacks one."""
    turns = [Turn()]
    for line in lines:
        last = turns[-1]
        if (line.name and last.name) or (line.stamp and last.stamp) or ((line.name or line.stamp) and last.text):
            turns.append(last := Turn())
        last.name, last.stamp = line.name or last.name, line.stamp or last.stamp
        last.lines.append(line)
    return turns


def without_header(turns: list[Turn]) -> list[Turn]:
    """A header is what stands above the first name or stamp, and fields such as "Place: Leeds" after that."""
    turns = [turn for turn in turns if turn.name or turn.stamp]
    counts = Counter(turn.name for turn in turns)
    stamped = sum(bool(turn.stamp) for turn in turns) > len(turns) / 2
    punctuated = sum(is_finished(turn.text) for turn in turns) >= len(turns) / 3

    def is_field(turn: Turn) -> bool:
        value = next((line.words for line in turn.lines if line.words), "")
        if turn.stamp or STAMP_IN_TEXT.search(turn.text):
            return False
        if FIELDS.match(f"{turn.name}:"):
            return True
        if is_finished(value) or is_finished(turn.text) or not (stamped or punctuated):
            return False
        if ROLE.match(turn.name or ""):  # "Interviewer: Ana Reed"
            return looks_like_name(value) and not GREETING.match(value)
        return counts[turn.name] == 1 and (stamped or max(counts.values()) > 1) and not GREETING.match(value)

    return turns[len(list(takewhile(is_field, turns[:-1]))) :]


def drop_footer(turns: Sequence[Turn]) -> None:
    """Where every other turn is one paragraph, one more that ends no sentence or gives credit is a footer."""

    def later_paragraphs(turn: Turn) -> list[Line]:
        return [line for line in [line for line in turn.lines if line.words][1:] if line.after_blank]

    *others, last = turns
    extra = later_paragraphs(last)
    is_unusual = extra and len(others) > 1 and not any(map(later_paragraphs, others))
    if is_unusual and (not is_finished(last.text) or CREDIT.search(extra[0].words)):
        del last.lines[last.lines.index(extra[0]) :]


def is_wall_clock(turns: Sequence[Turn]) -> bool:
    """Zoom stamps captions with the time of day, and a chat with hours and minutes."""
    stamps = [turn.stamp for turn in turns if turn.stamp]
    if not stamps or any(stamp["half"] for stamp in stamps):
        return bool(stamps)
    first, last = stamp_seconds(stamps[0]["start"]), stamp_seconds(stamps[-1]["start"])
    too_fast = first >= 60 and sum(len(turn.text) for turn in turns[:-1]) > 60 * (abs(last - first) + 1)
    like_zoom = (stamps[0]["name"] or "").startswith("[") and first >= HOUR / 6
    return not stamps[0]["end"] and (first >= 3 * HOUR or like_zoom or too_fast)


def cut_at_stamps(cue: Cue) -> Iterator[Cue]:
    """A stamp among the words ends those before it and starts those after. One in mid-sentence is only removed."""
    start, text, position = cue.start, "", 0
    for stamp in STAMP_IN_TEXT.finditer(cue.text):
        text, position = text + cue.text[position : stamp.start()], stamp.end()
        time, is_last = stamp_seconds(stamp["start"]), not cue.text[position:].strip()
        if not text.strip():
            start = time if start is None else start
        elif time >= (start or 0) and (is_last or is_finished(text)):
            yield cue._replace(start=start, end=time if is_last else None, text=text)
            start, text = time, ""
    if (rest := text + cue.text[position:]).strip():
        yield cue._replace(start=start, text=rest)


def cut_at_interjections(cue: Cue, names: Collection[str | None]) -> list[Cue]:
    """noScribe and f4 put overlapping speech inside a turn: "//Ben: Yes.//" or "(Ben: Yes.)"."""
    parts, position = [], 0
    for match in INTERJECTION.finditer(cue.text):
        name, words = (match[1] or match[3]).strip(), match[2] or match[4] or ""
        if name in names or (match[1] and looks_like_name(name)):
            parts += [(cue.speaker, cue.text[position : match.start()]), (name, words)]
            position = match.end()
    parts.append((cue.speaker, cue.text[position:]))
    cues = [Cue(None, None, name, re.sub(r"(?<!:)//", " ", words)) for name, words in parts if words.strip()] or [cue]
    cues[0] = cues[0]._replace(start=cue.start)
    cues[-1] = cues[-1]._replace(end=cue.end)
    return cues


def cues_of(turns: Sequence[Turn]) -> list[Cue]:
    names, speaker = {turn.name for turn in turns}, None
    # Rev and aTrain name a speaker once for several stamps. Otter leaves out a name that it does not know.
    keeps_name = not any(turn.stamp and turn.stamp["name"] and not turn.stamp["open"] for turn in turns)
    cues: list[Cue] = []
    for turn in turns:
        speaker = turn.name or (speaker if keeps_name else None)
        start, end = (stamp_seconds(turn.stamp[x]) if turn.stamp and turn.stamp[x] else None for x in ("start", "end"))
        for part in cut_at_interjections(Cue(start, end, speaker, turn.text), names):
            for cue in cut_at_stamps(part):
                # f4 stamps only the end of each turn.
                follows = cues[-1].end if cues else None if cue.end is None else 0.0
                cues.append(cue._replace(start=follows) if cue.start is None else cue)
    return cues


def layout_of(turns: Sequence[Turn]) -> str:
    """The commonest way to start a turn, such as "name time / words", where "/" is a new line."""

    def parts(line: Line) -> str:
        head = ["name"] * bool(line.name) + ["time"] * bool(line.stamp)
        return " ".join([*(head if line.stamp and line.stamp["name"] else head[::-1]), *["words"] * bool(line.words)])

    shapes = Counter(" / ".join(map(parts, turn.lines[:3])).partition("words")[0] + "words" for turn in turns)
    return shapes.most_common(1)[0][0]


def read_turns(text: str) -> Transcript:
    rows = [DECORATION.sub("", row.replace("\xa0", " ").strip()).strip() for row in text.split("\n")]
    every = [Line(row, row, not above) for above, row in pairwise(["", *rows]) if row]
    lines = without_notices(every)
    find_stamps(lines)
    find_names(lines)
    if turns := without_header(grouped(lines)):
        drop_footer(turns)
        cues, layout = cues_of(turns), layout_of(turns)
    else:
        turns = [Turn(lines=[line]) for line in lines]
        cues, layout = cues_of(turns), "words"
    if is_wall_clock(turns):
        cues, layout = [cue._replace(start=None, end=None) for cue in cues], layout.replace("time", "time of day")
    elif "time" not in layout and any(cue.end is not None for cue in cues):
        layout += " time"
    elif "time" not in layout and any(cue.start is not None for cue in cues):
        layout += ", with some times"
    used = {line for turn in turns for line in turn.lines}
    left_out = [line.written for line in every if line not in used]
    return Transcript(cues, PLAIN_TEXT if layout == "words" else layout, left_out)
