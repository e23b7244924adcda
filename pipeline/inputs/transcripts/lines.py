"""The grammar of a typed transcript: a line has a name, a stamp and words, or some of them, in either order.

One line cannot tell "Ana 4:30" from "Around 4:30", but the file can: it keeps to one form of stamp and one of name.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import NamedTuple

from erc_pipeline.inputs.transcripts.cue_text import (
    NAMED,
    NOT_NAMES,
    YEAR,
    could_be_name,
    looks_like_name,
    speaker_names,
)

TIME = r"\d{1,3}(?::\d\d?){2}(?:[.,:;]\d{1,6}|-\d{1,3}(?![\d:]))?|\d{1,3}:[0-5]\d(?:[.,]\d{1,3})?"
SECONDS = r"\d+\.\d+s?"  # only in pairs
TO = r" ?(?:-{1,2}>|[-–—→\t]) ?| +-+> +"
STAMP = (
    rf"(?P<open>[\[(#] ?)?(?P<start>{TIME}|{SECONDS}(?=(?: -+> |\t|(?<=s) - ){SECONDS}))(?P<half> ?[AaPp]\.?[Mm]\b\.?)?"
    rf"(?:(?:{TO})(?P<end>{TIME}|{SECONDS}))?(?(open) ?[\])#])"
)
STAMPED = re.compile(
    rf"(?:(?P<name>[^\s\d#(][^:\t]{{0,59}}?)(?P<gap>:?\s+(?:[-–—|•·]\s+)?|:?(?=[\[(])))??{STAMP}"
    r"(?P<after>\s*:(?!\d)\s*|\s+[-–—|](?:\s+|$)|\s+|$|(?<=[\]#]))(?P<words>.*)"
)
SET_APART = re.compile(r"\s\s|\t|\s[-–—|•·]")
# Other marks than a colon are common in speech too, so most lines must have them.
MARKS = [
    re.compile(r"([^\t]+?):? *\t\s*(.*)"),
    re.compile(r"\[([^\[\]]+)\]\s*(.*)"),
    re.compile(r"([^\Wa-z]\w*(?: [^\Wa-z]\w*){,3})(?: [-–—] | {2,})\s*(.*)"),
]


@dataclass(eq=False)
class Line:
    written: str
    words: str
    after_blank: bool
    name: str | None = None
    stamp: re.Match[str] | None = None


Names = dict[Line, tuple[str, str]]  # each line's name, and the words after it


class Form(NamedTuple):
    """How a stamp is written."""

    named: bool
    bracketed: bool
    unlike_speech: bool  # people say "at 4:30", but not "[4:30]" or "00:04:30"
    ends_line: bool


def stamp_seconds(text: str) -> float:
    """Teams writes 0:0:3.40, f4 writes tenths as 00:00:03-4, and a timecode's frames are ignored."""
    clock, _, fraction = re.sub("[,-]", ".", text.removesuffix("s")).partition(".")
    parts = re.split("[:;]", clock)[:3]
    return sum(float(part) * 60.0**power for power, part in enumerate(reversed(parts))) + float(f"0.{fraction}")


def name_of(stamp: re.Match[str]) -> str:
    return (stamp["name"] or "").strip("[] ")


def form_of(stamp: re.Match[str]) -> Form:
    set_apart = SET_APART.search(stamp["gap"] or "")
    unlike_speech = bool(stamp["open"] or stamp["end"] or stamp["start"].count(":") > 1 or set_apart)
    return Form(bool(stamp["name"]), bool(stamp["open"]), unlike_speech, not stamp["words"])


def candidate_stamps(lines: Sequence[Line]) -> dict[Line, re.Match[str]]:
    found = {line: stamp for line in lines if (stamp := STAMPED.fullmatch(line.words))}
    counts = Counter(map(name_of, found.values()))

    def plausible(stamp: re.Match[str]) -> bool:
        name, form = name_of(stamp), form_of(stamp)
        if not name:  # a wrapped line may start with "4:30 in the morning"
            return form.unlike_speech or not stamp["words"][:1].islower() or counts[name] > len(lines) / 2
        if form.ends_line and not form.bracketed and (stamp["name"][0] == "[" or SET_APART.search(stamp["gap"])):
            return not YEAR.search(name)  # a display name can be anything, such as a telephone number
        repeated = counts[name] > 1 and form.ends_line
        return could_be_name(name) and (looks_like_name(name) or repeated or form.unlike_speech)

    return {line: stamp for line, stamp in found.items() if plausible(stamp)}


def find_stamps(lines: Sequence[Line]) -> None:
    """Take from each line its stamp, and any name before that. A doubtful stamp must lie between its neighbours."""
    found = candidate_stamps(lines)
    labelled = sum(bool(NAMED.fullmatch(line.words)) for line in lines if line not in found)
    enough = 1 if lines[:1] == list(found) else 2
    kept_to = {
        form: count
        for form, count in Counter(map(form_of, found.values())).items()
        if (form.unlike_speech and not form.named) or count >= max(labelled / 2, 1 if form.unlike_speech else enough)
    }
    if not kept_to:
        return
    usual = max(kept_to, key=lambda form: (kept_to[form], form.unlike_speech, form.named))
    regular = [stamp for stamp in found.values() if form_of(stamp) == usual]
    names = Counter(name_of(stamp) for stamp in regular if stamp["name"])
    times = [0.0, *(stamp_seconds(stamp["start"]) for stamp in regular), math.inf]
    passed = 0
    for above, line in zip([None, *lines], lines, strict=False):
        if not (stamp := found.get(line)):
            continue
        name, form = name_of(stamp), form_of(stamp)
        before, after = times[passed], times[passed + 1 + (form == usual)]
        in_order = before <= stamp_seconds(stamp["start"]) <= after or before > after
        if form == usual:
            is_title = not passed and form.ends_line and len(regular) > 2 and times[1] > max(times[2:-1])
            is_stamp, passed = in_order or names[name] > 1 or (form.unlike_speech and not is_title), passed + 1
        elif name in names:
            is_stamp = form.unlike_speech or form.ends_line
        elif name:
            is_stamp = in_order and form in kept_to and form.unlike_speech and looks_like_name(name)
        else:
            is_answer = above is not None and above.stamp is not None and not above.words
            is_stamp = in_order and (form.unlike_speech or (form.ends_line and not is_answer))
        if is_stamp:
            line.name, line.stamp, line.words = name or None, stamp, stamp["words"]


def names_before_colons(lines: Sequence[Line]) -> Names:
    found = {line: (match[1], match[2]) for line in lines if (match := NAMED.fullmatch(line.words))}
    counts = Counter(name for name, _ in found.values())
    wrapped = {line for line in lines if line.words[0].islower() and not (line in found or line.stamp)}
    below_title = dropwhile(lambda line: not (line in found or line.stamp or line.words[-1] in ".?!"), lines)
    names = speaker_names([line.words for line in below_title if line not in wrapped])
    regular = [line for line, (name, _) in found.items() if counts[name] > 1 and looks_like_name(name)][1:]
    stamped = regular and all(line.stamp for line in regular)
    spaced = regular and all(line.after_blank or line.stamp for line in regular)

    def starts_turn(line: Line, name: str) -> bool:
        """A word and a colon may just as well start a wrapped line, or a program's log."""
        if line.stamp or (looks_like_name(name) and counts[name] > 1):
            return True
        if looks_like_name(name):
            return line.after_blank or not spaced
        return not stamped and (line.after_blank or (not spaced and counts[name] > len(wrapped) / 2))

    found = {line: (name, words) for line, (name, words) in found.items() if name in names and starts_turn(line, name)}
    return found if len(found) > 1 or set(lines[:1]) == set(found) else {}


def names_before_marks(lines: Sequence[Line], mark: re.Pattern[str]) -> Names:
    found = {line: (x[1], x[2]) for line in lines if (x := mark.fullmatch(line.words)) and could_be_name(x[1])}
    names = [x for x, words in found.values() if words and looks_like_name(x) and x.casefold() not in NOT_NAMES]
    openings = sum(line.after_blank or bool(line.stamp) for line in lines)
    return found if len(set(names)) > 1 and len(names) > max(openings / 2, len(lines) / 5) else {}


def names_above_words(lines: Sequence[Line]) -> Names:
    """Lines that hold only a name. They have one place in the layout, such as after a blank line or a stamp."""
    counts = Counter(line.words for line in lines)
    places: dict[str, list[Line]] = {}
    likely = set()
    for above, line, below in zip([None, *lines], lines, [*lines[1:], None], strict=False):
        timed = line.stamp or (above and above.stamp and not above.words)
        if line.words:
            place = "after a blank line" if line.after_blank else "elsewhere"
            place = "after a stamp" if timed else "above a stamp" if below and below.stamp else place
            places.setdefault(place, []).append(line)
            repeated = counts[line.words] > 1 and line.words.count(" ") < 3
            fits = could_be_name(line.words) and (looks_like_name(line.words) or repeated)
            if fits and below and not (timed and below.stamp):
                likely.add(line)
    usual = max(places.values(), key=lambda place: len(likely.intersection(place)), default=[])
    placed = likely.intersection(usual)
    names = {line.words for line in placed}
    found: Names = {}
    for above, line, below in zip([None, *lines], lines, lines[1:], strict=False):
        is_title = counts[line.words] == 1 and below in placed and counts[below.words] > 1
        if line in likely and line.words in names and above not in found and not is_title:
            found[line] = (line.words.strip("[]"), "")
    stamped = len(found) > 1 and any(line.stamp for line in lines)
    sure = stamped or any(counts[name] > 1 or name[-1].isdigit() for name in names)
    return found if sure and len(found) >= len(usual) / (2 if len(found) < 3 else 5) else {}


def find_names(lines: Sequence[Line]) -> None:
    """Take from each line its name, where that did not come with a stamp. The form that fits most lines wins."""
    worded = [line for line in lines if line.words and not line.name]
    found = names_before_colons(worded)
    if heads := [line for line in lines if line.name]:
        # Where names stand above their words, only those names can start a turn on its own line.
        known = {line.name for line in heads}
        found = found if any(line.words for line in heads) else {}
        found |= {line: (x[1], x[2]) for line in worded if (x := NAMED.fullmatch(line.words)) and x[1] in known}
    else:
        found = max(found, *(names_before_marks(worded, mark) for mark in MARKS), names_above_words(lines), key=len)
    for line, (name, words) in found.items():
        line.name, line.words = name, words
