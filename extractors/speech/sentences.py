"""Timed words into utterances, and times for a transcript that has none."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np

from erc_pipeline.core.records import Word

Span = tuple[float, float]
UNWRITTEN = 0.5  # seconds of speech beside an utterance's words that still belong to it
PAUSE = 0.7  # seconds that end an utterance even in mid-sentence
LONGEST = 12.0  # 99% of MELD's utterances are shorter
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\bMrs)[.?!…。？！।؟][\"'”’)]*$")


def placed(raw: Sequence[tuple[float, float, str]], spans: Sequence[Span], language: str) -> list[Word]:
    """Put one chunk's words on the file's clock. Whisper lets a word swallow the pause before it; take that back."""
    offset = spans[0][0]
    words: list[Word] = []
    for start, end, text in raw:
        if words and not any(character.isalnum() for character in text):
            words[-1] = words[-1]._replace(text=words[-1].text + text)
            continue
        start, end = start + offset, end + offset
        first, last = max(spans, key=lambda span: min(end, span[1]) - max(start, span[0], end - 0.6))
        end = min(max(end, first + 0.02), last)
        words.append(Word(min(max(start, first, end - 1.5), end - 0.02), end, text, language))
    return words


def sentences(words: Sequence[Word]) -> list[list[Word]]:
    """Cut at sentence ends, pauses and changes of speaker, and cut again whatever is still too long."""
    groups: list[list[Word]] = []
    for word in words:
        last = groups[-1][-1] if groups else None
        if last and not SENTENCE_END.search(last.text) and word.start - last.end < PAUSE and word[3:] == last[3:]:
            groups[-1].append(word)
        else:
            groups.append([word])
    return [part for group in groups for part in shortened(group)]


def shortened(words: list[Word]) -> list[list[Word]]:
    if words[-1].end - words[0].start <= LONGEST or len(words) < 4:
        return [words]
    places = range(len(words) // 4, len(words) - len(words) // 4 + 1)[: len(words) - 2]
    cut = max(places, key=lambda index: break_before(words, index) - abs(index / len(words) - 0.5))
    return shortened(words[:cut]) + shortened(words[cut:])


def break_before(words: Sequence[Word], index: int) -> float:
    """The pause in seconds, and half a second more for a comma."""
    return words[index].start - words[index - 1].end + 0.5 * words[index - 1].text.endswith(",")


def cut_near(words: Sequence[Word], time: float) -> tuple[Sequence[Word], Sequence[Word]]:
    cut = max(range(1, len(words)), key=lambda index: break_before(words, index) - (words[index].start - time) ** 2)
    return words[:cut], words[cut:]


def spoken(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def plain_words(text: str) -> list[str]:
    """Chinese and Japanese have no spaces, so each of their characters counts as a word."""
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", re.sub("['’]", "", text.casefold()))


def align(lines: Sequence[str], words: Sequence[Word]) -> list[Span | None]:
    """A span for each line, from the words that the recogniser found too. None for a line that was not said."""
    recognised = [(token, word) for word in words for token in plain_words(word.text)]
    tokens = [plain_words(line) for line in lines]
    firsts = np.cumsum([0, *map(len, tokens)]).tolist()
    matcher = SequenceMatcher(
        None, [t for line in tokens for t in line], [t for t, _ in recognised], len(recognised) > 5000
    )
    if matcher.ratio() < 0.25:
        return [None] * len(lines)
    found: list[list[Word]] = [[] for _ in lines]
    for kind, first, last, their_first, their_last in matcher.get_opcodes():
        # Misrecognised words stand where the written ones were said, unless there are far too many of them.
        if kind in ("equal", "replace") and their_last - their_first <= 3 * (last - first) + 2:
            for index in range(first, last):
                position = their_first + (index - first) * (their_last - their_first) // (last - first)
                found[bisect_right(firsts, index) - 1].append(recognised[position][1])
    spans = [(matched[0].start, matched[-1].end) if matched else None for matched in found]
    # One short line that the recogniser missed lies in the gap between its neighbours.
    for index, (before, after) in enumerate(zip(spans, spans[2:], strict=False), 1):
        if spans[index] is None and before and after and 0.2 < after[0] - before[1] < 5:
            spans[index] = (before[1], after[0])
    return spans


def padded(spans: Sequence[Span], speech: Sequence[Span], duration: float) -> list[Span]:
    """Word times are tight, and Whisper leaves out "um". Widen each span, but not into its neighbour."""
    onsets = [start for start, _ in speech]

    def speech_at(time: float) -> Span:
        return speech[max(0, bisect_right(onsets, time) - 1)]

    widened = []
    middles = [0.0, *((a[1] + b[0]) / 2 for a, b in pairwise(spans)), duration]
    for (start, end), (before, after) in zip(spans, pairwise(middles), strict=False):
        early = np.clip(speech_at(start)[0], start - UNWRITTEN, start - 0.1)
        late = np.clip(speech_at(end)[1], end + 0.2, end + UNWRITTEN)
        widened.append((round(min(start, max(float(early), before)), 3), round(max(end, min(float(late), after)), 3)))
    return widened
