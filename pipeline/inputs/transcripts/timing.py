"""Times that a transcript leaves unsaid, and turns of a size that one label can describe."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from statistics import median

from erc_pipeline.core.records import Cue, Word
from erc_pipeline.extractors.speech.sentences import SENTENCE_END, plain_words, sentences

WORDS_A_SECOND = 2.5
LONG_TURN_WORDS = 60
LONG_TURN_SECONDS = 30  # Whisper's segments are no longer, and keep their rows
TURN_PAUSE = 2.0  # seconds
ABBREVIATION = re.compile(r"(?!I\.$)(?:[^\W\d]\.)+")


def speaking_time(text: str) -> float:
    return max(1.0, len(plain_words(text)) / WORDS_A_SECOND)


def duration(cue: Cue) -> float:
    return 0.0 if cue.start is None or cue.end is None else cue.end - cue.start


def in_seconds(cues: list[Cue]) -> list[Cue]:
    """Whisper's tables count milliseconds and do not say so, but nobody takes ten seconds over each letter."""
    total = sum(map(duration, cues))
    whole = all((time or 0) % 1 == 0 for cue in cues for time in cue[:2])
    if whole and total > 10 * sum(max(10, len(cue.text)) for cue in cues):
        return [cue._replace(start=cue.start and cue.start / 1000, end=cue.end and cue.end / 1000) for cue in cues]
    return cues


def is_word_list(cues: Sequence[Cue]) -> bool:
    return len(cues) > 2 and not any(" " in cue.text.strip() for cue in cues) and median(map(duration, cues)) < 0.7


def joined_words(cues: Sequence[Cue], by_turn: bool = True) -> list[Cue]:
    """A cue for each turn. One that is long, or has no speaker, is cut as recognised speech is."""
    words = [Word(x.start or 0, x.end or x.start or 0, x.text.strip(), x.language, x.speaker) for x in cues]
    groups: list[list[Word]] = []
    for speaker, own in groupby((word for word in words if word.text), lambda word: word.speaker):
        turn = list(own)
        whole = by_turn and speaker and len(turn) <= LONG_TURN_WORDS
        for index, sentence in enumerate(sentences(turn)):
            if whole and index and sentence[0].start - groups[-1][-1].end < TURN_PAUSE:
                groups[-1] += sentence
            else:
                groups.append(sentence)
    return [Cue(x[0].start, x[-1].end, x[0].speaker, " ".join(w.text for w in x), x[0].language) for x in groups]


def written_sentences(text: str) -> Iterator[str]:
    """Text with no full stops is cut into equal parts."""
    groups: list[list[str]] = [[]]
    for token in re.findall(r"[^\s。？！]*[。？！]+[」”]?\s*|\S+\s*", text):
        last = groups[-1][-1].strip() if groups[-1] else ""
        if SENTENCE_END.search(last) and not ABBREVIATION.fullmatch(last) and not token[0].islower():
            groups.append([])
        groups[-1].append(token)
    for group in groups:
        size = math.ceil(len(group) / math.ceil(len(group) / LONG_TURN_WORDS))
        yield from ("".join(group[index : index + size]).strip() for index in range(0, len(group), size))


def cut_if_long(cue: Cue) -> list[Cue]:
    """The sentences of a long turn. Only the first has its start, and only the last its end."""
    if len(plain_words(cue.text)) <= LONG_TURN_WORDS or 0 < duration(cue) <= LONG_TURN_SECONDS:
        return [cue]
    parts = list(written_sentences(cue.text))
    return [
        cue._replace(start=None if index else cue.start, end=cue.end if index == len(parts) - 1 else None, text=text)
        for index, text in enumerate(parts)
    ]


def stretches(cues: Sequence[Cue]) -> Iterator[tuple[float, float, list[Cue]]]:
    """The cues from one stated time to the next, with those two times. The last may be infinite."""
    starts = [*sorted(cue.start for cue in cues if cue.start is not None), math.inf]
    groups: list[list[Cue]] = []
    for cue in cues:
        if not groups or cue.start is not None or groups[-1][-1].end is not None:
            groups.append([])
        groups[-1].append(cue)
    end = 0.0
    for group, following in zip(groups, [*groups[1:], []], strict=False):
        start = end if group[0].start is None else group[0].start
        if group[-1].end is not None:
            end = max(start, group[-1].end)
        elif group[0].start is None and following and following[0].start is not None:
            end = max(start, following[0].start)
        else:  # two turns may be stamped with the same second
            end = starts[bisect_right(starts, start, hi=len(starts) - 1)]
        yield start, end, group


def shared_out(cues: Sequence[Cue], start: float, end: float) -> list[Cue]:
    """Each cue gets a share of the time by its length."""
    lengths = list(accumulate((len(cue.text) for cue in cues), initial=0))
    times = [start, *(round(start + (end - start) * length / lengths[-1], 3) for length in lengths[1:-1]), end]
    return [cue._replace(start=a, end=b) for cue, a, b in zip(cues, times, times[1:], strict=False)]


def has_times(cues: Sequence[Cue]) -> bool:
    return any(cue[:2] != (None, None) for cue in cues)


def with_times(cues: Sequence[Cue], limit: float | None = None) -> list[Cue]:
    """Where a transcript has some times, estimate the rest: a turn ends at the next, and the last by `limit`."""
    if not has_times(cues):
        return list(cues)
    found = []
    for start, end, group in stretches(cues):
        if end == math.inf:
            end = round(start + sum(speaking_time(cue.text) for cue in group), 3)
            end = min(end, limit) if limit and limit > start else end
        found += shared_out(group, start, end)
    return found
