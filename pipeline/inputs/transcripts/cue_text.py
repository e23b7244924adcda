"""From a subtitle's markup to plain words with their speaker."""

import html
import re
from collections import Counter
from collections.abc import Sequence

from erc_pipeline.core.records import Cue
from erc_pipeline.core.text_files import tidy
from erc_pipeline.inputs.transcripts.timing import shared_out

# Subtitle tags, karaoke times, and annotators' marks such as <UNSURE>. Anything else in brackets is the user's text.
TAG = re.compile(r"</?(?i:[bcisuv]|font|lang|rt|ruby|span)(?:[.\s][^<>]*)?>|<[\d:.]{6,}>|</?[A-Z_]{3,}/?>|\{\\[^{}]*\}")
VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]+)>")
SOUND = re.compile(
    r"\[[^\[\]]*\](?!:)|\((?:[A-Z][A-Z ,'-]+|(?i:(?:\w+ )?(?:\w+ing|laugh\w*|sighs|gasps|chuckles)))\)|[♪♫]"
    r"|\((?:\.+|(?i:\d+ [\w ]{,20}paus\w+|paus[ae]|inaudible|unclear|crosstalk|unv\.|lacht)(?: [\d:]+)?)\)"
)
NEW_SPEAKER = re.compile(r"(?:[-–—]|>>+)\s*(?=\D)|-\s+")
NAMED = re.compile(r"\[?([^\s:?!\[\]\"][^:?!\[\]\"]{0,59}?)\]?\s?[:：](?:\s+|$|(?<=：))(.*)", re.S)
CHEVRONS = re.compile(r"(?<=[.?!…])\s*(?=>>)|\s+(?=>>+\s*[A-Z])")
NUMBERED_SPEAKER = re.compile(r"^[(\[](speaker[\s_]?(?:\d+|(\?)))[)\]]:?\s*", re.I | re.M)  # of whisper.cpp
YEAR = re.compile(r"\b(?:19|20)\d\d\b")
# The fields of a transcript's header.
FIELDS = re.compile(
    r"(?:(?:audio|interview|meeting|recording|start|end) )?(?:attendees|date|datum|dauer|duration|file(?: ?name)?|id"
    r"|keywords|language|length|location|participants|place|project|recorded|speakers|study|time|title|topic"
    r"|transcriber)(?: (?:of|and|&) \w+)?\s*[:\t]",
    re.I,
)
NOT_NAMES = frozenset(
    "answer attention caution chapter edit example fyi hint important listen look nb note notice ok okay ps "
    "question remember reminder rule source step subject summary tip translation update warning well "
    "first second third finally problem reason".split()
)


def words_of(text: str) -> str:
    return tidy(SOUND.sub(" ", html.unescape(TAG.sub("", text)).replace("\u2060", "")))


def could_be_name(text: str) -> bool:
    """It is short, and is no sentence or date. "Ana R." is a name."""
    unlike = re.search(r"[:?!。？！]|(?<!\b[A-Z])(?<!\b[JS]r)[.,;…]$", text) or YEAR.search(text)
    return len(text) <= 60 and len(text.split()) <= 7 and any(map(str.isalpha, text)) and not unlike


def looks_like_name(name: str) -> bool:
    words = re.sub(r"\(.*\)", "", name).split()
    ends = words[:1] + words[-1:]
    if len(words) == 2 and "speaker" in name.casefold().split():  # "Unknown speaker", "speaker 1"
        return True
    return 0 < len(words) <= 4 and not any(word[0].islower() for word in ends) and any(map(str.isalpha, name))


def speaker_names(cues: Sequence[str]) -> set[str]:
    """The prefixes that are speakers. One cue cannot tell "Ana: hi" from "Problem: none", but the file can."""
    prefixes = Counter(match[1] for text in cues for line in text.split("\n") if (match := NAMED.fullmatch(line)))
    share = prefixes.total() / max(1, len(cues))
    return {
        name
        for name, count in prefixes.items()
        if (name.casefold() not in NOT_NAMES or (count > 2 and count >= 0.3 * len(cues)))
        and name.split()[0].casefold() not in {"chapter", "rule", "step"}
        and (
            (looks_like_name(name) and (count > 1 or share >= 0.3 or name.isupper()))
            or (share >= 0.9 and len(cues) > 1 and len(name.split()) <= (6 if count > 1 else 2))
        )
    }


def parts_of(cue: Cue, lines: Sequence[tuple[str | None, str]], names: set[str]) -> list[Cue]:
    """One part for each speaker in the cue, with the time shared out by length."""
    parts: list[tuple[str | None, str]] = []
    dashed = any(NEW_SPEAKER.match(line) for _, line in lines[:1]) and cue.speaker is None
    for voice, whole_line in lines:
        for line in re.split(r"(?<=[.?!…])\s+(?=-\s*[A-Z])", whole_line) if dashed else [whole_line]:
            mark = NEW_SPEAKER.match(line) if cue.speaker is None and not voice else None
            text = line[mark.end() :] if mark else line
            speaker = voice
            if not voice and cue.speaker is None and (named := NAMED.fullmatch(text)) and named[1] in names:
                speaker, text = named[1], named[2]
            if mark or speaker or not parts:
                parts.append((speaker or cue.speaker, text))
            else:
                parts[-1] = (parts[-1][0], f"{parts[-1][1]} {text}")
    parts = [(speaker, text.strip()) for speaker, text in parts if text.strip(" -")]
    if cue.start is None or cue.end is None or len(parts) < 2:
        return [cue._replace(speaker=speaker, text=text) for speaker, text in parts]
    return shared_out([cue._replace(speaker=speaker, text=text) for speaker, text in parts], cue.start, cue.end)


def lines_of(text: str) -> list[tuple[str | None, str]]:
    """Each line without its markup, and the WebVTT voice that opens it."""
    opening, *voiced = VOICE.split(NUMBERED_SPEAKER.sub(lambda mark: "" if mark[2] else f"<v {mark[1]}>", text.strip()))
    lines: list[tuple[str | None, str]] = []
    for voice, said in [(None, opening), *zip(voiced[::2], voiced[1::2], strict=True)]:
        plain = [x for line in SOUND.sub(" ", said).split("\n") for x in CHEVRONS.split(words_of(line)) if x]
        lines += [(tidy(html.unescape(voice)) if voice and not index else None, x) for index, x in enumerate(plain)]
    return lines


def clean_cues(cues: Sequence[Cue]) -> list[Cue]:
    """Cues with only a sound in them, such as "[laughs]", are dropped."""
    lines = [lines_of(cue.text) for cue in cues]
    bare = [
        "\n".join(NEW_SPEAKER.sub("", x, 1) if NEW_SPEAKER.match(x) else x for _, x in said) for said in lines if said
    ]
    names = speaker_names(bare)
    marks_every_change = any(line.startswith(">>") for said in lines for _, line in said)
    found: list[Cue] = []
    for cue, said in zip(cues, lines, strict=True):
        for index, part in enumerate(parts_of(cue, said, names)):
            # A sentence that runs on into the next cue keeps its speaker.
            unmarked = found and not index and not part.speaker and not NEW_SPEAKER.match(said[0][1])
            runs_on = unmarked and (marks_every_change or found[-1].text[-1] not in '.?!"”')
            found.append(part._replace(speaker=found[-1].speaker) if runs_on else part)
    return found
